package poddir

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"podagent/agent/internal/pod/plan"
	"podagent/internal/host/statefile"
)

func TestDamagedConfigStaysAsideWhileItIsInUse(t *testing.T) {
	dir, record := For(t.TempDir(), "1"), Record{Runs: []plan.Run{{Config: []string{"abc"}}}}
	must(t, dir.Save(record))
	must(t, os.WriteFile(dir.configPath("abc"), []byte("{"), 0o600))
	if _, err := dir.LoadConfig("abc"); !errors.Is(err, statefile.ErrDamaged) {
		t.Fatalf("LoadConfig: %v", err)
	}
	aside := dir.configPath("abc") + statefile.DamagedSuffix
	must(t, dir.Save(record))
	_, err := os.Stat(aside)
	must(t, err)
	must(t, dir.Save(Record{}))
	if _, err := os.Stat(aside); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("it outlasts its use: %v", err)
	}
}
