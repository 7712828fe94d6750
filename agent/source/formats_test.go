package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestStoredMount(t *testing.T) {
	frozen, err := os.ReadFile("testdata/format1/config-mount.json")
	if err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{
		string(frozen):              "/media/pods (vfat) is no longer mounted",
		`{"version":999,"data":[]}`: "newer release",
	} {
		dir := t.TempDir()
		stored := filepath.Join(dir, "config-mount.json")
		if err := os.WriteFile(stored, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		guard := mountGuard{file: filepath.Join(dir, mountFileName), table: func() ([]mount, error) { return nil, nil }}
		if _, err := guard.check("/media/pods/manifests", true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if after, err := os.ReadFile(stored); err != nil || string(after) != content {
			t.Errorf("the file holds %q: %v", after, err)
		}
	}
}

func TestStoredMountThatIsNotUTF8(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	guard := mountGuard{file: filepath.Join(dir, "config-mount-raw.json"), table: func() ([]mount, error) { return nil, nil }}
	if _, err := guard.check("/media/cl\xe9/manifests", true); err == nil || !strings.Contains(err.Error(), "is no longer mounted") {
		t.Errorf("got %v", err)
	}
}
