package statefile

import (
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

var borrowing sync.Mutex

// SaveBorrowing is Save for a file that exists, on a full disk. It writes through the
// reserve of lender, whose own writer must not be running, and then gives that back.
func SaveBorrowing[T any](path, lender string, version int, value T) error {
	data, err := encode(version, value)
	if err != nil {
		return err
	}
	borrowing.Lock()
	defer borrowing.Unlock()
	spare := lender + reserveSuffix
	if err := overwrite(spare, contentOf(data)); err != nil {
		return err
	}
	if err := exchange(spare, path); err != nil {
		return err
	}
	// The content is stored. Now the old file takes it too, and the two change places again.
	if err = overwrite(spare, contentOf(data)); IsFull(err) && shed(path, spare, int64(len(data))) == nil {
		err = overwrite(spare, contentOf(data))
	}
	if err == nil && exchange(spare, path) == nil {
		// A record may hold secrets.
		_ = overwrite(spare, contentOf(nil))
	}
	return nil
}

func exchange(a, b string) error {
	if err := unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(b))
}

// shed frees as much of a file's padding as another needs to grow to size.
func shed(padded, growing string, size int64) error {
	var from, to unix.Stat_t
	if err := unix.Stat(padded, &from); err != nil {
		return err
	}
	if err := unix.Stat(growing, &to); err != nil {
		return err
	}
	block := int64(from.Blksize) //nolint:unconvert // It has 32 bits on arm64.
	return os.Truncate(padded, max(size, from.Size-(size-to.Size+block-1)/block*block))
}
