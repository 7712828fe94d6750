package cniplugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// runTests is replaced by the tests that need a containerd.
var runTests = (*testing.M).Run

func TestMain(m *testing.M) {
	if IsCalled() {
		os.Exit(Main())
	}
	os.Exit(runTests(m))
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestAnswers(t *testing.T) {
	const given, interfaces = `{"podagent.address":"10.99.0.7"}`, `"interfaces":[{"name":"eth0","sandbox":"/no/netns"}]`
	for _, c := range []struct {
		name, command, version, annotations, want string
		fails                                     bool
	}{
		{"podagent", "ADD", "1.0.0", given, interfaces + `,"ips":[{"address":"10.99.0.7/32","interface":0}]`, false},
		{"podagent", "ADD", "0.4.0", given, `"version":"4"`, false},
		{"podagent", "ADD", "1.0.0", `null`, "has no annotation podagent.address", true},
		{"podagent", "ADD", "1.0.0", `{"podagent.address":"fd00::1"}`, "not an IPv4 address", true},
		{"podagent", "ADD", "1.0.0", `7`, "cannot read", true},
		{"podagent", "DEL", "1.0.0", `null`, "", false},
		{"podagent", "CHECK", "1.0.0", `null`, "", false},
		{"podagent", "GC", "1.1.0", `null`, "", false},
		{"podagent", "STATUS", "1.1.0", `null`, "", false},
		{"loopback", "ADD", "0.3.1", `null`, "cannot open the network namespace /no/netns", true},
		{"loopback", "DEL", "0.3.1", `null`, "", false},
	} {
		plugin := exec.CommandContext(t.Context(), must(os.Executable())(t))
		plugin.Args = []string{"/opt/cni/bin/" + c.name}
		plugin.Env = []string{"CNI_COMMAND=" + c.command, "CNI_CONTAINERID=5a", "CNI_NETNS=/no/netns", "CNI_IFNAME=eth0", "CNI_PATH=/opt/cni/bin"}
		plugin.Stdin = strings.NewReader(fmt.Sprintf(`{"cniVersion":%q,"name":"n","runtimeConfig":{"io.kubernetes.cri.pod-annotations":%s}}`, c.version, c.annotations))
		output, err := plugin.Output()
		var got bytes.Buffer
		// No output leaves it empty.
		_ = json.Compact(&got, output)
		if (err != nil) != c.fails || !strings.Contains(got.String(), c.want) || c.want == "" && len(output) > 0 {
			t.Errorf("%+v: got %s, %v", c, output, err)
		}
	}
}
