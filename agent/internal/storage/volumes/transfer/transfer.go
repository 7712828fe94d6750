// Package transfer moves a directory that nothing uses into a volume that
// containers may be changing. It overwrites nothing, never leaves the volume,
// and is finished by repeating it after a crash at any point.
package transfer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"podagent/agent/internal/storage/volumes/fstree"
	"podagent/agent/internal/storage/volumes/selinux"
	"podagent/internal/common/errclass"
)

// Move is the move of one directory's contents. At every moment one of Source,
// the copy beside Place, and Place with the rest of that copy holds them all.
type Move struct {
	// Source is a host path. It is left empty.
	Source string
	Volume *os.Root
	// Place is relative to Volume.
	Place string
	// Tag sets the names beside Place apart from those of other moves.
	Tag string
	// Aside keeps the contents out of Place even if that is free.
	Aside bool
}

func (m Move) saved() string { return m.Place + ".saved-" + m.Tag }

func (m Move) hidden(stage string) string {
	return filepath.Join(filepath.Dir(m.Place), "."+filepath.Base(m.Place)+"."+stage+"-"+m.Tag)
}

func (m Move) has(name string) bool {
	_, err := m.Volume.Lstat(name)
	return err == nil
}

// Begun reports whether an earlier Run left some of the contents beside Place.
func (m Move) Begun() bool { return m.has(m.saved()) || m.has(m.hidden("moving")) }

// Run returns where the contents are: in Place if that held no files, or else
// beside it. It returns "" if there were none.
func (m Move) Run() (string, error) {
	moving := m.hidden("moving")
	if !m.Begun() {
		if entries, err := os.ReadDir(m.Source); len(entries) == 0 {
			return "", unlessMissing(err)
		}
		if err := m.save(); err != nil {
			return "", err
		}
	}
	if err := errors.Join(m.sync(), empty(m.Source)); err != nil {
		return "", err
	}
	if !m.has(moving) {
		m.relabel()
		if m.Aside || HoldsFiles(m.Volume, m.Place) {
			return m.saved(), nil
		}
		if err := m.Volume.Rename(m.saved(), moving); err != nil {
			return "", err
		}
	}
	// Place itself is never replaced: a container may have it mounted.
	if err := errors.Join(m.merge(moving, m.Place), m.sync()); err != nil {
		return "", err
	}
	if m.has(moving) {
		// Somebody wrote the same names meanwhile.
		return m.saved(), m.Volume.Rename(moving, m.saved())
	}
	return m.Place, nil
}

// save gives the name beside Place only to a whole copy that is on the disk.
func (m Move) save() error {
	if err := m.Volume.MkdirAll(filepath.Dir(m.Place), 0o755); err != nil {
		return err
	}
	if renameInto(unix.AT_FDCWD, m.Source, m.Volume, m.saved()) == nil {
		return nil
	}
	partial := m.hidden("copying")
	err := m.Volume.RemoveAll(partial)
	if err == nil {
		err = copyTree(m.Source, m.Volume, partial)
	}
	if err == nil {
		err = m.sync()
	}
	if err != nil {
		return errors.Join(err, m.Volume.RemoveAll(partial))
	}
	return m.Volume.Rename(partial, m.saved())
}

// relabel gives the contents the SELinux label that they would have if they had been
// made in the volume. A rename keeps that of a container which is gone.
func (m Move) relabel() {
	saved, err := m.Volume.OpenFile(m.saved(), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer saved.Close()
	path := fstree.DescriptorPath(int(saved.Fd()))
	if label := selinux.Of(path + "/.."); label != "" {
		// The move matters more, and fails on no file system for its labels.
		_ = label.Apply(path)
	}
}

func (m Move) sync() error {
	return inParent(m.Volume, m.Place, func(dir int, _ string) error { return unix.Syncfs(dir) })
}

// merge moves from to a free name, or its entries into a directory. What has no room stays.
func (m Move) merge(from, to string) error {
	source, err := m.Volume.Lstat(from)
	if err != nil {
		return err
	}
	target, err := m.Volume.Lstat(to)
	if errors.Is(err, fs.ErrNotExist) {
		return inParent(m.Volume, from, func(dir int, name string) error { return renameInto(dir, name, m.Volume, to) })
	} else if err != nil || !source.IsDir() || !target.IsDir() {
		return err
	}
	entries, err := list(m.Volume, from)
	for _, entry := range entries {
		err = errors.Join(err, m.merge(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
	}
	if err == nil {
		err = copyAttributes(filepath.Join(m.Volume.Name(), from), source, m.Volume, to)
	}
	if err == nil {
		err = errclass.Ignore(unix.ENOTEMPTY, m.Volume.Remove(from))
	}
	return err
}

// Fold moves inner to the place in outer where a container had it mounted. Both are on one disk.
func Fold(inner, outer, place string) error {
	if entries, err := os.ReadDir(inner); len(entries) == 0 {
		return unlessMissing(err)
	}
	root, err := os.OpenRoot(outer)
	if err != nil {
		return err
	}
	defer root.Close()
	// What is there is the image's, and the container never saw it.
	if err := errors.Join(root.RemoveAll(place), root.MkdirAll(filepath.Dir(place), 0o755)); err != nil {
		return err
	}
	if err := renameInto(unix.AT_FDCWD, inner, root, place); err != nil {
		return err
	}
	return empty(inner)
}

// HoldsFiles reports whether name is anything but missing, or a tree of bare
// directories such as runtimes make to mount on. In doubt it does.
func HoldsFiles(root *os.Root, name string) bool {
	entries, err := list(root, name)
	for _, entry := range entries {
		if !entry.IsDir() || HoldsFiles(root, filepath.Join(name, entry.Name())) {
			return true
		}
	}
	return unlessMissing(err) != nil
}

func list(root *os.Root, name string) ([]fs.DirEntry, error) {
	dir, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(0)
}

// empty leaves a directory for the runtime to delete.
func empty(dir string) error {
	if err := fstree.RemoveAll(dir); err != nil {
		return err
	}
	return unlessMissing(os.Mkdir(dir, 0o755))
}

func renameInto(fromDir int, from string, root *os.Root, to string) error {
	return inParent(root, to, func(dir int, name string) error {
		err := unix.Renameat2(fromDir, from, dir, name, unix.RENAME_NOREPLACE)
		// NFS lacks the flag, and the callers have seen that the name is free.
		if errors.Is(err, unix.EINVAL) {
			return unix.Renameat(fromDir, from, dir, name)
		}
		return err
	})
}

// inParent is for the calls that os.Root lacks.
func inParent(root *os.Root, name string, call func(dir int, base string) error) error {
	parent, err := root.OpenFile(filepath.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := call(int(parent.Fd()), filepath.Base(name)); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return nil
}

func unlessMissing(err error) error { return errclass.Ignore(fs.ErrNotExist, err) }
