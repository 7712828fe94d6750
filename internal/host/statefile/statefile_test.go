package statefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestSaveThenLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	if _, err := Load[string](path, 1); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("missing file: %v", err)
	}
	for _, value := range []string{"first", "second"} {
		if err := Save(path, 1, value); err != nil {
			t.Fatal(err)
		}
		if got, err := Load[string](path, 1); got != value || err != nil {
			t.Fatalf("Load = %q, %v; want %q", got, err, value)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("stat = %v, %v; want mode 0600", info, err)
	}
}

func TestLoadLosesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		content string
		want    error
		keptAs  string
	}{
		"cut short":   {`{"version":1,"da`, ErrDamaged, ".damaged"},
		"empty":       {``, ErrDamaged, ".damaged"},
		"no version":  {`{"data":"x"}`, ErrDamaged, ".damaged"},
		"wrong type":  {`{"version":1,"data":7}`, ErrDamaged, ".damaged"},
		"newer shape": {`{"data":[7],"version":2}`, ErrNewer, ""},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state.json")
			if err := Write(path, []byte(test.content)); err != nil {
				t.Fatal(err)
			}
			if _, err := Load[string](path, 1); !errors.Is(err, test.want) {
				t.Fatalf("Load: %v; want %v", err, test.want)
			}
			if kept, err := os.ReadFile(path + test.keptAs); err != nil || string(kept) != test.content {
				t.Fatalf("kept %q, %v", kept, err)
			}
		})
	}
}
