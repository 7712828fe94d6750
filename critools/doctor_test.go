package critools

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const bridgeNetwork = `{"name":"pods","plugins":[{"type":"bridge","ipam":{"type":"host-local"}}]}`

func TestChecksNameWhatIsMissing(t *testing.T) {
	f, r := startFake(t, Options{})
	for _, dirs := range []string{`"binDir":%q`, `"binDir":"","binDirs":["/nowhere",%q]`} {
		plugins := t.TempDir()
		f.configure(fmt.Sprintf(`{"containerdRootDir":"/var/lib/containerd","sandboxImage":"registry.test/pause:3","cni":{`+dirs+`}}`, plugins), bridgeNetwork)
		for _, plugin := range []string{"bridge", "host-local"} {
			wantError(t, failure(r.CheckNetwork(t.Context())), nil, "the CNI plugin "+plugin+" is not in /")
			check(t, os.WriteFile(filepath.Join(plugins, plugin), nil, 0o755))
		}
		must(r.CheckNetwork(t.Context()))(t)
	}
	wantError(t, failure(r.CheckSandboxImage(t.Context())), nil, "registry.test/pause:3; run `podagent setup-containerd`")
	f.edit(func() {
		f.status.Status = &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{{Type: runtimeapi.NetworkReady}}}
	})
	wantError(t, failure(r.CheckNetwork(t.Context())), nil, "no network plugin; run `podagent setup-containerd`")
}

func TestWhatIsNotCheckedDoesNotPass(t *testing.T) {
	f, r := startFake(t, Options{})
	f.configure(`{}`, bridgeNetwork)
	wantError(t, failure(r.CheckNetwork(t.Context())), errors.ErrUnsupported, "where the plugins")
	wantError(t, failure(r.CheckSandboxImage(t.Context())), errors.ErrUnsupported, "does not name it")
	wantError(t, failure(r.CgroupDriver(t.Context())), errors.ErrUnsupported, "cgroup driver")
}
