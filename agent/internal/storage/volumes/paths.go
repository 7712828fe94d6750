package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"podagent/internal/common/errclass"
)

// element holds a name to one path element with no dot in it.
func element(name string) string {
	if name == "" || strings.ContainsAny(name, "./%\x00") {
		return fmt.Sprintf("%%%x", name)
	}
	return name
}

func (k Key) dirName() string { return element(k.Name) + "." + element(k.Hash) }

func (r Request) key() Key { return Key{r.Container.Name, r.Hash} }

func (p *Pod) containerPath(key Key, elements ...string) string {
	return filepath.Join(p.dir, "containers", key.dirName(), filepath.Join(elements...))
}

// beneath returns the rest of a clean path that lies strictly below dir.
func beneath(dir, path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
	return rest, ok && rest != ""
}

func within(dir, path string) bool {
	_, below := beneath(dir, path)
	return below || dir == path
}

// makePrivate makes dir, and closes every directory from the pod's down to it to other users.
func (p *Pod) makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for ; within(p.dir, dir); dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err == nil && info.Mode().Perm() != 0o700 {
			err = os.Chmod(dir, 0o700)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeDir makes a directory of exactly that mode. One that exists keeps its own.
func makeDir(path string, mode uint32) error {
	if err := makeDirAt(unix.AT_FDCWD, path, mode); err != nil {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

func makeDirAt(dirFD int, name string, mode uint32) error {
	if err := unix.Mkdirat(dirFD, name, mode); err != nil {
		return errclass.Ignore(fs.ErrExist, err)
	}
	// By descriptor, since a container may have put a symlink there by now.
	fd, err := unix.Openat(dirFD, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	// A file system without modes, such as FAT, refuses; the directory is usable all the same.
	if err := unix.Fchmod(fd, mode|stat.Mode&unix.S_ISGID); err != nil && !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	return nil
}

// touch makes an empty file of exactly that mode. One that exists is left alone.
func touch(path string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errclass.Ignore(fs.ErrExist, err)
	}
	return errors.Join(file.Chmod(mode), file.Close())
}

// names lists a directory. A missing one is empty.
func names(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, errclass.Ignore(fs.ErrNotExist, err)
	}
	defer file.Close()
	return file.Readdirnames(0)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
