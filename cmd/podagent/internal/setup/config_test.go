package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"podagent/internal/runtimes/containerdconfig"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestSettingsOfContainerd2(t *testing.T) {
	const cni = "[plugins.'io.containerd.cri.v1.runtime'.cni]\n"
	const sandbox = `sandbox = "own" in [plugins."io.containerd.cri.v1.images".pinned_images]`
	const inCNI = ` in [plugins."io.containerd.cri.v1.runtime".cni]`
	for name, c := range map[string]struct {
		file, dump string
		want       []string
	}{
		"2.0":               {"version = 3", "bin_dir = '/opt'", []string{sandbox, `bin_dir = "/new"` + inCNI}},
		"2.1":               {"version = 3", "bin_dirs = ['/opt']", []string{sandbox, `bin_dirs = ["/opt","/new"]` + inCNI}},
		"2.1, with bin_dir": {"version = 3\n" + cni + "bin_dir = '/own'", "bin_dir = '/own'\nbin_dirs = ['/opt']", []string{sandbox, `bin_dir = "/new"` + inCNI}},
		"2.1, in version 2": {"version = 2", "bin_dirs = ['/opt']", []string{
			`sandbox_image = "own" in [plugins."io.containerd.grpc.v1.cri"]`, `bin_dir = "/new" in [plugins."io.containerd.grpc.v1.cri".cni]`,
		}},
	} {
		f := configFile{declared: must(containerdconfig.Parse([]byte(c.file)))(t), effective: must(containerdconfig.Parse([]byte("version = 3\n" + cni + c.dump)))(t)}
		var got []string
		for _, s := range f.lacking(wishes{sandboxImage: "own", pluginDir: "/new"}) {
			got = append(got, s.String())
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnAdministratorsNetworkStays(t *testing.T) {
	confDir, packaged := t.TempDir(), t.TempDir()
	own := filepath.Join(confDir, "20-own.conf")
	plan := func() (podNetwork, error) {
		return Containerd{PluginDirs: []string{packaged}}.planNetwork(containerdconfig.CNI{BinDir: t.TempDir(), ConfDir: confDir})
	}
	check(t, os.WriteFile(own, nil, 0o600))
	_, err := plan()
	wantError(t, err, own+" is not a CNI network")

	check(t, os.WriteFile(own, []byte(`{"name":"own","type":"ptp","ipam":{"type":"static"}}`), 0o600))
	for _, program := range []string{"ptp", "static", "loopback"} {
		_, err = plan()
		wantError(t, err, "such as "+program)
		check(t, os.WriteFile(filepath.Join(packaged, program), nil, 0o755))
	}
	if network := must(plan())(t); network.isNew || network.links != nil || network.path != own || network.pluginDir != packaged {
		t.Errorf("got %+v", network)
	}
}
