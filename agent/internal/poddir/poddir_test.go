package poddir

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUIDStaysInsideThePodsDirectory(t *testing.T) {
	for _, uid := range []types.UID{"..", "../x", "a/b", "/", ".", ""} {
		if dir := For("/root", uid); filepath.Dir(string(dir)) != "/root/pods" {
			t.Errorf("%q gives %s", uid, dir)
		}
	}
}

func TestRemovalFollowsNoSymlink(t *testing.T) {
	dir, outside := For(t.TempDir(), "1"), filepath.Join(t.TempDir(), "precious")
	must(t, dir.Save(Record{}))
	must(t, os.WriteFile(outside, nil, 0o600))
	must(t, os.Symlink(filepath.Dir(outside), dir.join("link")))
	must(t, dir.Remove())
	if _, err := os.Stat(outside); err != nil {
		t.Errorf("removal followed a symlink: %v", err)
	}
}
