package poddir

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/storage/volumes/mounttest"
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

func TestTrashGoesOnceItsMountHas(t *testing.T) {
	mounttest.Run(t, func() {
		root, outside := t.TempDir(), t.TempDir()
		dir := For(root, "1")
		must(t, EmptyTrash(root))
		must(t, os.MkdirAll(dir.join("data"), 0o700))
		must(t, os.WriteFile(filepath.Join(outside, "precious"), nil, 0o600))
		mounttest.Bind(t, outside, dir.join("data"))
		if dir.Remove() == nil {
			t.Fatal("a directory with a mount in it was removed")
		}
		holder, err := dir.Discard()
		must(t, err)
		if EmptyTrash(root) == nil {
			t.Error("trash with a mount in it was emptied")
		}
		must(t, syscall.Unmount(filepath.Join(holder, "1", "data"), 0))
		must(t, EmptyTrash(root))
		if _, err := os.Stat(holder); err == nil {
			t.Error("the trash is still there")
		}
		if _, err := os.Stat(filepath.Join(outside, "precious")); err != nil {
			t.Errorf("removal crossed a mount: %v", err)
		}
	})
}
