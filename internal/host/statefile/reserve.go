package statefile

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	reserveSuffix = ".reserve"
	// reserveStep makes a reserve grow seldom, and leaves room for a content that grows a little.
	reserveStep = 32 << 10
)

// IsFull reports whether err comes of a full disk or quota.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// writeReserving is Write, through the reserve if the disk is full and data is urgent.
func writeReserving(path string, urgent bool, data content) error {
	err := replace(path, data)
	switch {
	case err == nil:
		if info, err := os.Stat(path); err == nil {
			keepRoom(path, info.Size(), info.Size())
		}
	case urgent && IsFull(err) && writeThroughReserve(path, data) == nil:
		return nil
	}
	return err
}

// keepRoom lets both a file, which ends at end, and its reserve hold size and a little more.
// It ignores failures: the content is stored either way, and the next write tries again.
func keepRoom(path string, end, size int64) {
	_ = reserve(path+reserveSuffix, size)
	_ = leaveRoom(path, end, size-end+reserveStep)
}

func reserve(path string, size int64) error {
	if info, err := os.Stat(path); err == nil && info.Size() >= size+reserveStep/2 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = unix.Fallocate(int(file.Fd()), 0, 0, size+reserveStep)
	if errors.Is(err, errors.ErrUnsupported) {
		_, err = file.Write(make([]byte, size+reserveStep))
	}
	return errors.Join(err, file.Close())
}

// leaveRoom sets blocks aside beyond a file's end, for when it has become the reserve.
func leaveRoom(path string, end, room int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, end, room), file.Close())
}

// writeThroughReserve gives no block back, since whatever filled the disk would take it.
// The two files change places, so the old one is the reserve for the next time.
func writeThroughReserve(path string, data content) error {
	spare := path + reserveSuffix
	if err := overwrite(spare, data); err != nil {
		return err
	}
	if err := unix.Renameat2(unix.AT_FDCWD, spare, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE); err != nil {
		// Not every file system can exchange.
		if err := os.Rename(spare, path); err != nil {
			return err
		}
	}
	if err := SyncDir(filepath.Dir(path)); err != nil {
		return err
	}
	// The old content may hold secrets that have just been deleted.
	_ = overwrite(spare, contentOf(nil))
	return nil
}

// overwrite keeps a file's length by erasing what follows data.
func overwrite(path string, data content) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := data.writeTo(file); err != nil {
		return err
	}
	written, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return cmp.Or(erase(file, written, size-written), file.Sync())
}
