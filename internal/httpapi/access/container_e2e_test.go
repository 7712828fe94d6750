//go:build e2e

package access

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"podagent/internal/testkit"
)

func TestHostNetworkContainersNeedAToken(t *testing.T) {
	image := testkit.Image(t)
	// Each server's URL, and a user whom it would trust outside a container.
	servers := map[string]int{serve(t, Config{}).URL(): os.Geteuid()}
	if os.Geteuid() == 0 {
		servers[serveAs(t, stranger)] = int(stranger.Uid)
	}
	for url, uid := range servers {
		if got := testkit.Docker(t, "run", "--rm", "--network=host", image, "get", url+"/open"); got != "anonymous" {
			t.Errorf("the open route answered %q", got)
		}
		for _, flags := range [][]string{{"--user=0"}, {"--user=0", "--pid=host"}, {fmt.Sprint("--user=", uid), "--pid=host"}} {
			args := append(append([]string{"run", "--rm", "--network=host"}, flags...), image, "get", url+"/admin")
			output, err := exec.Command("docker", args...).CombinedOutput()
			if got := string(output); err == nil || !strings.Contains(got, "401") || !strings.Contains(got, "container") {
				t.Errorf("server of uid %d, container with %v: got %q, %v", uid, flags, got, err)
			}
		}
	}
}
