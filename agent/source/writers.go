package source

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"podagent/manifests"
)

// stillFor is how long a file must go unmodified to count as complete when
// nothing else tells.
const stillFor = time.Second

var (
	errBeingWritten = errors.New("it is still being written")
	errNoLease      = errors.New("no lease is to be had")
)

// takeReadLease succeeds only while nobody has file open for writing, and
// makes new writers wait until release is called.
func takeReadLease(file *os.File) (release func(), err error) {
	fd := file.Fd()
	_, err = unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		// Closing would not do: a child between fork and exec shares the file.
		return func() { _, _ = unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_UNLCK) }, nil
	case errors.Is(err, unix.EAGAIN) && !serverGrantsLeases(fd):
		return nil, errBeingWritten
	}
	return nil, errNoLease
}

// serverGrantsLeases knows the file systems that answer EAGAIN also when
// there is no writer.
func serverGrantsLeases(fd uintptr) bool {
	var info unix.Statfs_t
	if unix.Fstatfs(int(fd), &info) != nil {
		return false
	}
	switch uint32(info.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return true
	}
	return false
}

// readComplete reads file, which is at realPath, unless a writer is at work on it.
func (d *directory) readComplete(file *os.File, realPath string) ([]byte, error) {
	content := io.NewSectionReader(file, 0, manifests.MaxSize+1)
	release, err := d.lease(file)
	if err == nil {
		defer release()
		return readBounded(content)
	}
	if !errors.Is(err, errNoLease) {
		return nil, err
	}

	dir, name := filepath.Dir(realPath), filepath.Base(realPath)
	last := d.watcher.lastWrite(dir, name)
	if last.state == writeOpen {
		return nil, fmt.Errorf("%w (if no program has it open, touch it)", errBeingWritten)
	}
	data, err := readBounded(content)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// The close that was seen may be that of a file which has since taken this one's name.
	named, err := os.Lstat(realPath)
	replaced := err != nil || !os.SameFile(info, named)
	fresh := time.Since(info.ModTime()).Abs() < stillFor
	if replaced || d.watcher.lastWrite(dir, name) != last || (last.state == writeUnseen && fresh) {
		return nil, errBeingWritten
	}
	return data, nil
}
