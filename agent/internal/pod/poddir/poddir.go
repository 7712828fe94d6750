// Package poddir keeps a pod's directory under the root directory, and in it
// the pod's record and the config that it runs with.
package poddir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/storage/volumes/fstree"
	"podagent/internal/common/errclass"
)

const trashName = "trash"

// Dir is the path of one pod's directory, which is made on first use.
type Dir string

// For returns the directory of the pod with that UID.
func For(root string, uid types.UID) Dir {
	// A UID can come from a container's label, so it is held to one path element.
	name := string(uid)
	if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
		name = fmt.Sprintf("_%x", name)
	}
	return Dir(filepath.Join(root, "pods", name))
}

// List returns the pod directories under root.
func List(root string) ([]Dir, error) {
	entries, err := os.ReadDir(filepath.Join(root, "pods"))
	var dirs []Dir
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, For(root, types.UID(entry.Name())))
		}
	}
	return dirs, errclass.Ignore(fs.ErrNotExist, err)
}

func (d Dir) join(elements ...string) string {
	return filepath.Join(string(d), filepath.Join(elements...))
}

// Remove deletes the directory. It follows no symlink and enters no mount,
// since that data is not the pod's. The record
// goes in any case, so that the pod is not taken for one that lost its store.
func (d Dir) Remove() error {
	if err := os.Remove(d.join(recordName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fstree.RemoveAll(string(d))
}

// Discard moves a directory that cannot be removed out of the way, so that a
// later pod with the same UID starts empty. It returns the new path.
func (d Dir) Discard() (string, error) {
	trash := filepath.Join(filepath.Dir(filepath.Dir(string(d))), trashName)
	if err := os.MkdirAll(trash, 0o700); err != nil {
		return "", err
	}
	holder, err := os.MkdirTemp(trash, "")
	if err != nil {
		return "", err
	}
	if err := os.Rename(string(d), filepath.Join(holder, filepath.Base(string(d)))); err != nil {
		return "", errors.Join(err, os.Remove(holder))
	}
	return holder, nil
}

// EmptyTrash deletes what it now can of the discarded directories, as carefully as Remove.
func EmptyTrash(root string) error {
	holders, err := os.ReadDir(filepath.Join(root, trashName))
	err = errclass.Ignore(fs.ErrNotExist, err)
	for _, holder := range holders {
		err = errors.Join(err, fstree.RemoveAll(filepath.Join(root, trashName, holder.Name())))
	}
	return err
}
