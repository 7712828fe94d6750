//go:build e2e

package statefile

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRoomIsReservedWithoutFallocate(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("none", dir, "ramfs", 0, ""); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }()
	path := filepath.Join(dir, "state.json")
	if err := SaveReserving(path, 1, "value", false); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path + reserveSuffix); err != nil || info.Size() <= reserveStep {
		t.Errorf("the reserve is %v, %v", info, err)
	}
}
