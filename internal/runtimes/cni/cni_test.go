package cni

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestReleaseLeavesPodsAndClusterIPsTheirLeases(t *testing.T) {
	dataDir := t.TempDir()
	network := Parse(fmt.Sprintf(`{"name":"pods","plugins":[{"ipam":{"type":"host-local","dataDir":%q}}]}`, dataDir))
	dir := filepath.Join(dataDir, "pods")
	if err := errors.Join(network.Release(nil), os.Mkdir(dir, 0o700)); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"10.1.0.2": "5a5a\r\neth0", "10.1.0.3": "", "10.1.0.253": "podagent-services", "10.1.0.254": "podagent-services", "lock": "",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := network.Release([]netip.Addr{netip.MustParseAddr("10.1.0.254")}); err != nil {
		t.Fatal(err)
	}
	if left, _ := fs.Glob(os.DirFS(dir), "*"); !slices.Equal(left, []string{"10.1.0.2", "10.1.0.254", "10.1.0.3", "lock"}) {
		t.Errorf("left %v", left)
	}
}
