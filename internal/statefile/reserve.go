package statefile

import (
	"bytes"
	"errors"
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
func writeReserving(path string, data []byte, urgent bool) error {
	err := Write(path, data)
	switch {
	case err == nil:
		keepRoom(path, int64(len(data)))
	case urgent && IsFull(err) && writeThroughReserve(path, data) == nil:
		return nil
	}
	return err
}

// keepRoom ignores failures: the content is stored either way, and the next write tries again.
func keepRoom(path string, size int64) {
	_ = reserve(path+reserveSuffix, size)
	_ = leaveRoom(path, size)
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
func leaveRoom(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, size, reserveStep), file.Close())
}

// writeThroughReserve gives no block back, since whatever filled the disk would take it.
// The two files change places, so the old one is the reserve for the next time.
func writeThroughReserve(path string, data []byte) error {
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
	_ = overwrite(spare, nil)
	return nil
}

// overwrite keeps a file's length by padding data with spaces, which JSON ignores.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		_, err = file.Write(append(data, bytes.Repeat([]byte(" "), max(int(info.Size())-len(data), 0))...))
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
