package statefile

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func FuzzLoadLosesNothing(f *testing.F) {
	for _, content := range []string{`{"version":1,"data":{"a":1}}`, `{"data":[],"version":2}`, `{"version":1,"data":{"a`, "null", ""} {
		f.Add(content)
	}
	path := filepath.Join(f.TempDir(), "state.json")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		value, err := Load[map[string]int](path, 1)
		var header struct{ Version int }
		kept := path
		switch readable := json.Unmarshal([]byte(content), &header) == nil; {
		case err == nil && header.Version != 1, err != nil && value != nil, readable && header.Version > 1 && !errors.Is(err, ErrNewer):
			t.Fatalf("format %d gives %v, %v", header.Version, value, err)
		case errors.Is(err, ErrDamaged):
			kept += ".damaged"
		}
		if found, err := os.ReadFile(kept); err != nil || string(found) != content {
			t.Fatalf("%s holds %q: %v", kept, found, err)
		}
	})
}
