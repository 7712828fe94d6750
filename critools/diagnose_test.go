package critools

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestChecksNameWhatIsMissing(t *testing.T) {
	f, r := startFake(t, Options{})
	plugins := t.TempDir()
	f.configure(fmt.Sprintf(`{"sandboxImage":"registry.test/pause:3","cni":{"binDir":%q}}`, plugins),
		`{"name":"pods","plugins":[{"type":"bridge","ipam":{"type":"host-local"}}]}`)
	wantError(t, failure(r.CheckSandboxImage(t.Context())), nil, "registry.test/pause:3; run `podagent sandbox-image |")
	for _, plugin := range []string{"bridge", "host-local"} {
		wantError(t, failure(r.CheckNetwork(t.Context())), nil, plugin+" is not in "+plugins)
		check(t, os.WriteFile(filepath.Join(plugins, plugin), nil, 0o755))
	}
	must(r.CheckNetwork(t.Context()))(t)
	f.edit(func() {
		f.status.Status = &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{{Type: runtimeapi.NetworkReady}}}
	})
	wantError(t, failure(r.CheckNetwork(t.Context())), nil, "a network configuration in /etc/cni/net.d")
}
