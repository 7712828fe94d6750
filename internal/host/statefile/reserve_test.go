package statefile

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestOnlyAnUrgentSaveUsesTheReserve(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	stored := strings.Repeat("secret", 20_000)
	if _, err := rewrite(path, values{"key": stored}, false); err != nil {
		t.Fatal(err)
	}
	for _, next := range []struct {
		value  string
		urgent bool
	}{{"refused", false}, {stored[6:], true}, {"second", true}, {"refused", false}, {"third", true}} {
		if err := os.Symlink("/dev/full", path+".new"); err != nil {
			t.Fatal(err)
		}
		_, err := rewrite(path, values{"key": next.value}, next.urgent)
		if next.urgent && err != nil || !next.urgent && !IsFull(err) {
			t.Fatalf("saving %.20q on a full disk: %v", next.value, err)
		}
		if next.urgent {
			stored = next.value
		}
		if _, got, err := open(path); got["key"] != stored || err != nil {
			t.Fatalf("it opens as %.20q, %v; want %.20q", got["key"], err, stored)
		}
		if spare, err := os.ReadFile(path + reserveSuffix); err != nil || strings.Contains(string(spare), "secret") {
			t.Fatalf("the reserve holds %.40q, %v", spare, err)
		}
	}
}

// One line with many values is shorter than a line for each, as Rewrite has them.
func TestReserveHasRoomForARewrite(t *testing.T) {
	many := values{}
	for i := range 2000 {
		many[strconv.Itoa(i)] = "value"
	}
	j, _ := journalOf(t, values{"0": "value"}, many)
	_, rewritten := journalOf(t, many)
	if room := len(textOf(t, j.path+reserveSuffix)); room < len(rewritten) {
		t.Errorf("the reserve has %d bytes, and a rewrite takes %d", room, len(rewritten))
	}
}
