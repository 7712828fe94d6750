package transfer

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// longestAttribute is the kernel's bound on an extended attribute, and on the list of their names.
const longestAttribute = 64 << 10

// copyTree keeps owners, modes, times, extended attributes, links and holes.
func copyTree(from string, root *os.Root, to string) error {
	return copier{root, map[uint64]string{}}.copy(from, to)
}

type copier struct {
	root *os.Root
	// linked has the first copy of each inode with several names.
	linked map[uint64]string
}

func (c copier) copy(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	if !info.IsDir() && stat.Nlink > 1 {
		if first, seen := c.linked[stat.Ino]; seen {
			return c.root.Link(first, to)
		}
		c.linked[stat.Ino] = to
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		err = c.copyDir(from, to)
	case 0:
		err = c.copyFile(from, to, info.Size())
	case fs.ModeSymlink:
		var target string
		if target, err = os.Readlink(from); err == nil {
			err = c.root.Symlink(target, to)
		}
	case fs.ModeSocket:
		// It died with its listener.
		return nil
	default:
		err = inParent(c.root, to, func(dir int, name string) error { return unix.Mknodat(dir, name, stat.Mode, int(stat.Rdev)) })
	}
	if err != nil {
		return err
	}
	return copyAttributes(from, info, c.root, to)
}

func (c copier) copyDir(from, to string) error {
	if err := c.root.Mkdir(to, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if err := c.copy(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return err
}

func (c copier) copyFile(from, to string, size int64) (err error) {
	source, err := os.OpenFile(from, os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := c.root.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	for end := int64(0); end < size; {
		start, err := source.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		if err == nil {
			end, err = source.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = io.CopyN(io.NewOffsetWriter(target, start), io.NewSectionReader(source, start, end-start), end-start)
		}
		if err != nil {
			return err
		}
	}
	return target.Truncate(size)
}

// copyAttributes leaves out what the file system does not have, as FAT has no owners.
func copyAttributes(from string, info fs.FileInfo, root *os.Root, to string) error {
	stat := info.Sys().(*syscall.Stat_t)
	// The owner comes first, since changing it clears setuid bits and capabilities.
	err := unlessUnsupported(root.Lchown(to, int(stat.Uid), int(stat.Gid)))
	if err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	if info.IsDir() || info.Mode().IsRegular() {
		err = copyExtended(from, root, to)
	}
	return errors.Join(err, unlessUnsupported(root.Chmod(to, info.Mode())), unlessUnsupported(root.Chtimes(to, time.Time{}, info.ModTime())))
}

func copyExtended(from string, root *os.Root, to string) error {
	if size, err := unix.Llistxattr(from, nil); size <= 0 {
		return unlessUnsupported(err)
	}
	buffer := make([]byte, longestAttribute)
	size, err := unix.Llistxattr(from, buffer)
	if err != nil {
		return err
	}
	target, err := root.OpenFile(to, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	for name := range strings.SplitSeq(strings.TrimSuffix(string(buffer[:size]), "\x00"), "\x00") {
		// That label is the dead container's own.
		if name == "security.selinux" {
			continue
		}
		size, err := unix.Lgetxattr(from, name, buffer)
		if err == nil {
			err = unlessUnsupported(unix.Fsetxattr(int(target.Fd()), name, buffer[:size], 0))
		}
		if err != nil {
			return &fs.PathError{Op: "copy the attributes of", Path: from, Err: err}
		}
	}
	return nil
}

func unlessUnsupported(err error) error {
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	return err
}
