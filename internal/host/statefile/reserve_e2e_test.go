//go:build e2e

package statefile

import (
	"os"
	"path/filepath"
	"strings"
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
	if _, err := rewrite(path, values{"key": "value"}, false); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path + reserveSuffix); err != nil || info.Size() <= reserveStep {
		t.Errorf("the reserve is %v, %v", info, err)
	}
}

// The two files change places, so each needs room for a content that has grown.
func TestUrgentSavesMayGrowOnAFullDisk(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("none", dir, "tmpfs", 0, "size=256k"); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }()
	path := filepath.Join(dir, "state.json")
	if _, err := rewrite(path, values{"key": "value"}, false); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 256<<10), 0o600); !IsFull(err) {
		t.Fatalf("filling the disk: %v", err)
	}
	for size := 5000; size <= 15000; size += 5000 {
		value := strings.Repeat("x", size)
		if _, err := rewrite(path, values{"key": value}, true); err != nil {
			t.Fatalf("saving %d bytes: %v", size, err)
		}
		if _, got, err := open(path); got["key"] != value || err != nil {
			t.Fatalf("it opens as %d bytes, %v; want %d", len(got["key"]), err, size)
		}
	}
}
