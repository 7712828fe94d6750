package fstree

import (
	"errors"
	"os"
	"strconv"
	"testing"
)

func TestRemoveAll(t *testing.T) {
	dir, outside := t.TempDir()+"/tree", t.TempDir()
	err := errors.Join(os.MkdirAll(dir+"/shut/deep", 0o700), os.WriteFile(outside+"/precious", nil, 0o600), os.Symlink(outside, dir+"/link"))
	for i := range 600 {
		err = errors.Join(err, os.Symlink("x", dir+"/shut/"+strconv.Itoa(i)))
	}
	if err := errors.Join(err, os.Chmod(dir+"/shut", 0), RemoveAll(dir), RemoveAll(dir), RemoveAll(dir+"/shut")); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(dir); err == nil {
		t.Error("the tree is still there")
	}
	if _, err := os.Stat(outside + "/precious"); err != nil {
		t.Errorf("a symlink was followed: %v", err)
	}
}

func TestOldKernelsTellTheSameMount(t *testing.T) {
	for _, path := range []string{t.TempDir(), "/proc"} {
		node, err := openDir(path)
		if err != nil {
			t.Fatal(err)
		}
		if id, err := mountIDFromProc(node.fd); err != nil || id != node.mount {
			t.Errorf("%s: %d, %v; want %d", path, id, err, node.mount)
		}
		node.close()
	}
}
