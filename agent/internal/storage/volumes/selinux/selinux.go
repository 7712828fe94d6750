// Package selinux reads and changes the labels of files.
package selinux

import (
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"podagent/agent/internal/storage/volumes/fstree"
)

// Attribute is the extended attribute that holds a label. Tests use one that needs no privilege.
var Attribute = "security.selinux"

// Label is user:role:type:level.
type Label string

// Shared is l with no categories, which every container may use.
func (l Label) Shared() Label {
	if parts := strings.SplitN(string(l), ":", 4); len(parts) == 4 {
		return Label(strings.Join(parts[:3], ":") + ":s0")
	}
	return l
}

// access leaves out the user and the role, which differ by who made a file and decide nothing.
func (l Label) access() string {
	parts := strings.SplitN(string(l), ":", 3)
	return parts[len(parts)-1]
}

// Of returns a file's label, or "" if it has none.
func Of(path string) Label {
	buffer := make([]byte, 256)
	size, err := unix.Getxattr(path, Attribute, buffer)
	if errors.Is(err, unix.ERANGE) {
		buffer = make([]byte, 1<<16)
		size, err = unix.Getxattr(path, Attribute, buffer)
	}
	if err != nil {
		return ""
	}
	return Label(strings.TrimSuffix(string(buffer[:size]), "\x00"))
}

// Apply labels a file, or a directory with all that is in it. A directory that
// has the label already is not walked, as what was made in it since is usable. It is
// labelled last, so a walk that was cut off is not taken for done.
func (l Label) Apply(path string) error {
	current := Of(path)
	if current.access() == l.access() {
		return nil
	}
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return l.set(path)
	}
	// A file system that takes no labels, such as NFS, would be walked in vain at every start.
	if current != "" {
		if err := current.set(path); err != nil {
			return err
		}
	}
	return fstree.Walk(path, func(node *fstree.Node) error {
		if Of(node.Path()).access() == l.access() {
			return nil
		}
		return node.SetAttribute(Attribute, l.stored())
	})
}

// stored ends in a NUL, as labels do that the kernel writes.
func (l Label) stored() string { return string(l) + "\x00" }

func (l Label) set(path string) error {
	if err := unix.Setxattr(path, Attribute, []byte(l.stored()), 0); err != nil {
		return &fs.PathError{Op: "label", Path: path, Err: err}
	}
	return nil
}
