package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"podagent/agent/internal/storage/volumes/fstree"
)

var (
	errEscapes = errors.New("it leads out of the volume through a symlink")
	errDangles = errors.New("it is a symlink that leads to nothing in the volume")
)

func cleanSubPath(subPath string) (string, error) {
	switch {
	case filepath.IsAbs(subPath):
		return "", errors.New("must be a relative path")
	case slices.Contains(strings.Split(subPath, "/"), ".."):
		return "", errors.New(`must not contain ".."`)
	case filepath.Clean(subPath) == ".":
		return "", nil
	}
	return filepath.Clean(subPath), nil
}

// subPathFault leaves out the paths in err, which may hold an expanded secret.
func (r Request) subPathFault(u use, err error) error {
	for {
		pathErr, ok := errors.AsType[*fs.PathError](err)
		if !ok {
			return fmt.Errorf("cannot use %s: %w", r.describeSubPath(u), err)
		}
		err = pathErr.Err
	}
}

func (p *Pod) checkSubPath(r Request, u use) error {
	volume := p.source(r, u)
	if info, err := os.Stat(volume); err == nil && !info.IsDir() {
		return r.subPathFault(u, errors.New("the volume is not a directory"))
	}
	if _, err := resolveSubPath(volume, u.subPath); err != nil {
		return r.subPathFault(u, err)
	}
	if u.cover {
		return nil
	}
	if !p.host.capable(unix.CAP_SYS_ADMIN) {
		return errors.New("a subPath into this type of volume needs the privilege to mount: run the agent as root, or mount the whole volume")
	}
	return checkMountsAreSeen(p.dir)
}

// resolveSubPath takes the symlinks out of subPath, so that an absolute one
// which stays in the volume works. It races with containers, so it only
// proposes a path: openBeneath is what confines it.
func resolveSubPath(volume, subPath string) (string, error) {
	volume = resolveExisting(volume)
	resolved := resolveExisting(filepath.Join(volume, subPath))
	if !within(volume, resolved) {
		return "", errEscapes
	}
	return filepath.Rel(volume, resolved)
}

// openBeneath opens a path that cannot leave the volume, and makes missing directories with the volume's mode.
func openBeneath(volume, subPath string) (*os.File, error) {
	root, err := os.OpenRoot(volume)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var stat unix.Stat_t
	if err := unix.Stat(volume, &stat); err != nil {
		return nil, err
	}
	return openOrMake(root, subPath, stat.Mode&^unix.S_IFMT)
}

func openOrMake(root *os.Root, name string, mode uint32) (*os.File, error) {
	// O_PATH, since opening a FIFO would block and opening a device would act on it.
	file, err := root.OpenFile(name, unix.O_PATH, 0)
	if !errors.Is(err, fs.ErrNotExist) || name == "." {
		return file, err
	}
	parent, err := openOrMake(root, filepath.Dir(name), mode)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := makeDirAt(int(parent.Fd()), filepath.Base(name), mode); err != nil {
		return nil, err
	}
	return root.OpenFile(name, unix.O_PATH, 0)
}

func (p *Pod) bindPath(r Request, u use) string {
	return p.containerPath(r.key(), "binds", strconv.Itoa(u.index))
}

// bindSubPath pins a subPath where no container can reach, so that the
// runtime never resolves a path that a container could change.
func (p *Pod) bindSubPath(r Request, u use) (string, error) {
	volume, target := p.source(r, u), p.bindPath(r, u)
	if err := p.makePrivate(filepath.Dir(target)); err != nil {
		return "", err
	}
	subPath, err := resolveSubPath(volume, u.subPath)
	if err != nil {
		return "", r.subPathFault(u, err)
	}
	source, err := openBeneath(volume, subPath)
	if err != nil {
		return "", r.subPathFault(u, err)
	}
	defer source.Close()
	if err := bind(source, target, u); err != nil {
		return "", r.subPathFault(u, err)
	}
	return target, nil
}

func bind(source *os.File, target string, u use) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		return errDangles
	}
	if bound, err := os.Lstat(target); err == nil && os.SameFile(bound, info) {
		return nil
	}
	if err := unmount(target); err != nil {
		return err
	}
	if err := fstree.RemoveAll(target); err != nil {
		return err
	}
	if err := makeMountPoint(target, info.IsDir()); err != nil {
		return err
	}
	// A cover must not hide the disks that are mounted below it either.
	var depth uintptr
	if u.cover {
		depth = unix.MS_REC
	}
	if err := unix.Mount(fstree.DescriptorPath(int(source.Fd())), target, "", unix.MS_BIND|depth, ""); err != nil {
		return fmt.Errorf("cannot bind-mount it: %w", err)
	}
	if u.propagation != "" {
		return nil
	}
	return unix.Mount("", target, "", unix.MS_PRIVATE|depth, "")
}

func makeMountPoint(path string, isDir bool) error {
	if isDir {
		return makeDir(path, 0o755)
	}
	return touch(path, 0o644)
}
