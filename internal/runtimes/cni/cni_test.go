package cni

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestWithhold(t *testing.T) {
	addresses := []netip.Addr{netip.MustParseAddr("10.1.0.254"), netip.MustParseAddr("10.1.0.253")}
	for ipam, want := range map[string][]string{
		`"subnet":"10.1.0.0/24"`: {"10.1.0.253", "10.1.0.254"},
		`"ranges":[[{"subnet":"fd00::/64"}],[{"subnet":"10.1.0.0/24","rangeEnd":"10.1.0.253"}]]`: {"10.1.0.253"},
		`"ranges":[[{"subnet":"10.1.0.0/24","rangeEnd":"10.1.0.191"}]]`:                          nil,
	} {
		dir := t.TempDir()
		network := Parse(fmt.Sprintf(`{"name":"pods","plugins":[{"ipam":{"type":"host-local","dataDir":%q,%s}}]}`, dir, ipam))
		if err := network.Withhold(addresses); err != nil || network.Subnet().String() != "10.1.0.0/24" {
			t.Fatalf("%s: %v, %v", ipam, network.Subnet(), err)
		}
		var got []string
		files, _ := os.ReadDir(filepath.Join(dir, "pods"))
		for _, file := range files {
			got = append(got, file.Name())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: leased %v, want %v", ipam, got, want)
		}
	}
}

func TestAPodKeepsItsLease(t *testing.T) {
	dir, address := t.TempDir(), netip.MustParseAddr("10.1.0.254")
	path := filepath.Join(dir, address.String())
	if err := os.WriteFile(path, []byte("sandbox"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"sandbox", holder} {
		err := lease(dir, []netip.Addr{address})
		if got, _ := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("held by %q, want %q: %v", got, want, err)
		}
		os.Remove(path)
	}
}
