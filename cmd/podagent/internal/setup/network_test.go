package setup

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"podagent/internal/runtimes/containerdconfig"
)

func TestOnlyWhatIsMissingIsLinked(t *testing.T) {
	first, second, program := t.TempDir(), t.TempDir(), must(os.Executable())(t)
	wantLinks := func(when string, want ...link) {
		t.Helper()
		if got := missingLinks(program, []string{first, second}); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", when, got, want)
		}
	}
	wantLinks("with no plugin", link{first + "/podagent", program}, link{first + "/loopback", "podagent"})
	check(t, os.WriteFile(second+"/loopback", nil, 0o755))
	wantLinks("beside a loopback", link{first + "/podagent", program})
	check(t, os.WriteFile(second+"/podagent", nil, 0o755))
	wantLinks("beside an old copy", link{second + "/podagent", program})
	check(t, link{second + "/podagent", program}.write())
	wantLinks("once linked")
}

func TestAnotherSubnetForAnExistingNetworkIsRefused(t *testing.T) {
	config := containerdconfig.CNI{BinDir: t.TempDir(), ConfDir: t.TempDir()}
	check(t, os.WriteFile(filepath.Join(config.ConfDir, "a.conf"), []byte(`{"type":"ptp","ipam":{"subnet":"10.1.0.0/24"}}`), 0o600))
	_, err := Containerd{Subnet: netip.MustParsePrefix("10.2.0.0/24")}.planNetwork(config)
	wantError(t, err, "is not on 10.2.0.0/24")
}
