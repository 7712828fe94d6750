//go:build e2e

package dockertools_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"podagent/agent/container"
	"podagent/dockertools"
)

func TestTheEnginesNetworkLastsOnlyWhileItIsUsed(t *testing.T) {
	t.Parallel()
	a := newAgent(t, dockertools.Options{})
	wantNetworks := func(when string, want int) {
		t.Helper()
		if got := a.networks(); len(got) != want {
			t.Errorf("%s there are the networks %v", when, got)
		}
	}
	must(t, errorOf(a.CededNetwork(t.Context())))
	image, err := a.SystemImage(t.Context())
	must(t, err)
	must(t, errorOf(a.ImageStatus(t.Context(), image)))
	addressed, onHost := webSandbox, webSandbox
	addressed.Meta.Network, onHost.Namespaces.HostNetwork = "10.99.0.7", true
	must(t, errorOf(a.RunPod(t.Context(), addressed)))
	must(t, errorOf(a.RunPod(t.Context(), onHost)))
	wantNetworks("before any sandbox needs one", 0)

	old := a.runPod()
	must(t, a.ReleaseNetwork(t.Context(), nil))
	wantNetworks("while a sandbox uses one", 1)
	must(t, a.KillPod(t.Context(), old))
	must(t, a.ReleaseNetwork(t.Context(), nil))
	wantNetworks("once it has stopped", 0)
	must(t, a.RemovePod(t.Context(), old))
}

func TestHostnameFiles(t *testing.T) {
	t.Parallel()
	a := newAgent(t, dockertools.Options{})
	dir := filepath.Join(a.owner, "hostnames")
	wantFiles := func(want ...string) {
		t.Helper()
		if got, _ := fs.Glob(os.DirFS(dir), "*"); !slices.Equal(got, want) {
			t.Errorf("there are the files %v, want %v", got, want)
		}
	}
	abandoned := filepath.Join(dir, strings.Repeat("a", 64))
	must(t, os.MkdirAll(dir, 0o755))
	must(t, os.WriteFile(abandoned, nil, 0o600))
	config := webSandbox
	config.Meta.Network = "10.99.0.7"
	sandbox, err := a.RunPod(t.Context(), config)
	must(t, err)
	wantFiles(string(sandbox))

	own := filepath.Join(t.TempDir(), "own")
	must(t, os.WriteFile(own, []byte("own\n"), 0o600))
	for want, mounts := range map[string][]container.Mount{"web\n": nil, "own\n": {{HostPath: own, ContainerPath: "/etc/hostname"}}} {
		if _, got := a.finish(sandbox, container.Config{Args: []string{"cat", "/etc/hostname"}, Mounts: mounts}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	must(t, a.RemovePod(t.Context(), sandbox))
	wantFiles()
}
