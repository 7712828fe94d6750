//go:build e2e

package probe

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/internal/host/netns"
	"podagent/internal/testkit"
)

func TestProbesFollowOnlyRoutesThatEndInAPod(t *testing.T) {
	plugins := testkit.CNIPlugins(t)
	network := fmt.Sprintf(`{"cniVersion": "0.4.0", "name": "routed", "type": "ptp", "ipam": {"type": "host-local", "subnet": "10.66.0.0/24", "dataDir": %q}}`, t.TempDir())
	var pod *os.File
	var listener net.Listener
	if err := netns.DoInNew(func() (err error) {
		if pod, err = os.Open("/proc/thread-self/ns/net"); err == nil {
			listener, err = net.Listen("tcp4", ":80")
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	defer pod.Close()
	defer listener.Close()
	run := func(command *exec.Cmd) {
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v: %v: %s", command.Args, err, output)
		}
	}
	ptp := func(verb string) {
		command := exec.Command(filepath.Join(plugins, "ptp"))
		command.Stdin = strings.NewReader(network)
		command.Env = []string{"CNI_COMMAND=" + verb, "CNI_CONTAINERID=pod", "CNI_IFNAME=eth0", "CNI_PATH=" + plugins, fmt.Sprintf("CNI_NETNS=/proc/%d/fd/%d", os.Getpid(), pod.Fd())}
		run(command)
	}

	// This namespace is the machine. Its uplink leads nowhere.
	if err := netns.DoInNew(func() error {
		for _, line := range []string{
			"link add uplink type veth peer far", "link set uplink up", "link set far up", "address add 192.0.2.1/24 dev uplink", "route add default via 192.0.2.2",
			"link add tunnel type bridge", "link set tunnel up", "route add 10.67.0.0/24 dev tunnel",
		} {
			run(exec.Command("ip", strings.Fields(line)...))
		}
		ptp("ADD")
		target := &Target{IP: "10.66.0.2"}
		if err := target.connect(t.Context(), "", intstr.FromInt(80)); err != nil {
			t.Errorf("a pod on ptp is not probed: %v", err)
		}
		ptp("DEL")
		for why, stranger := range map[string]*Target{"the pod is gone": target, "the route is not down a veth": {IP: "10.67.0.2"}} {
			if _, err := stranger.address("", intstr.FromInt(80)); !errors.Is(err, errInconclusive) {
				t.Errorf("%s, but the probe is sent: %v", why, err)
			}
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}
