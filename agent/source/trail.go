package source

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxSymlinks is the kernel's own bound for one path.
const maxSymlinks = 40

// trail records the directory entries that one scan's paths lead through. Each
// is watched before it is looked at, so no later change goes unnoticed.
type trail struct {
	watcher *watcher
	steps   map[string]step
}

// step is what a path led to; the zero value is nothing. Regular files have no
// identity here, since replacing one says nothing about the others.
type step struct {
	fileType      uint32
	device, inode uint64
	target        string
}

func look(path string) step {
	var info unix.Stat_t
	if unix.Lstat(path, &info) != nil {
		return step{}
	}
	found := step{fileType: info.Mode & unix.S_IFMT}
	if found.fileType != unix.S_IFREG {
		found.device, found.inode = info.Dev, info.Ino
	}
	if found.fileType == unix.S_IFLNK {
		found.target, _ = os.Readlink(path)
	}
	return found
}

// follow resolves path from dir, which has no symlink in it, and returns where
// it leads or breaks off. Reading the path is what tells why it is broken.
func (t *trail) follow(dir, path string) string {
	current, rest := dir, strings.Split(path, "/")
	for links := 0; len(rest) > 0 && links <= maxSymlinks; {
		name := rest[0]
		rest = rest[1:]
		parent := current
		current = filepath.Join(parent, name)
		if name == "" || name == "." || name == ".." {
			continue
		}
		switch found := t.visit(parent, name); found.fileType {
		case unix.S_IFDIR:
		case unix.S_IFLNK:
			links++
			current, rest = parent, append(strings.Split(found.target, "/"), rest...)
			if filepath.IsAbs(found.target) {
				current = "/"
			}
		default:
			// A file that is still missing too, so that its first write is seen.
			if len(rest) == 0 {
				t.watcher.watchName(parent, name, writeEvents)
			}
			return current
		}
	}
	return current
}

func (t *trail) visit(dir, name string) step {
	path := filepath.Join(dir, name)
	found, seen := t.steps[path]
	if !seen {
		t.watcher.watchName(dir, name, entryEvents)
		found = look(path)
		t.steps[path] = found
	}
	return found
}

// intact tells whether every step still leads where it did.
func (t *trail) intact() bool {
	for path, found := range t.steps {
		if look(path) != found {
			return false
		}
	}
	return true
}
