package statefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAnUrgentSaveUsesTheReserve(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	stored := strings.Repeat("secret", 20_000)
	if err := journalAt(path).Rewrite(stored, false); err != nil {
		t.Fatal(err)
	}
	for _, next := range []struct {
		value  string
		urgent bool
	}{{"refused", false}, {stored[6:], true}, {"second", true}, {"refused", false}, {"third", true}} {
		if err := os.Symlink("/dev/full", path+".new"); err != nil {
			t.Fatal(err)
		}
		err := journalAt(path).Rewrite(next.value, next.urgent)
		if next.urgent && err != nil || !next.urgent && !IsFull(err) {
			t.Fatalf("saving %.20q on a full disk: %v", next.value, err)
		}
		if next.urgent {
			stored = next.value
		}
		if got, err := Load[string](path, 1); got != stored || err != nil {
			t.Fatalf("Load = %.20q, %v; want %.20q", got, err, stored)
		}
		if spare, err := os.ReadFile(path + reserveSuffix); err != nil || strings.Contains(string(spare), "secret") {
			t.Fatalf("the reserve holds %.40q, %v", spare, err)
		}
	}
}
