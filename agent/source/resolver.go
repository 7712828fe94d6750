package source

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxSymlinks is the kernel's own bound for one path.
const maxSymlinks = 40

// resolver follows paths as the kernel does, and records the entries that they lead
// through. Each is watched before it is looked up, so no later change goes unnoticed.
type resolver struct {
	watcher *watcher
	entries map[string]dirEntry
}

// dirEntry is what a path led to; the zero value is nothing. Regular files have no
// identity here, since replacing one says nothing about the others.
type dirEntry struct {
	fileType      uint32
	device, inode uint64
	target        string
}

func lookUp(path string) dirEntry {
	var info unix.Stat_t
	if unix.Lstat(path, &info) != nil {
		return dirEntry{}
	}
	found := dirEntry{fileType: info.Mode & unix.S_IFMT}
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
func (r resolver) follow(dir, path string) string {
	current, rest := dir, strings.Split(path, "/")
	for links := 0; len(rest) > 0 && links <= maxSymlinks; {
		name := rest[0]
		rest = rest[1:]
		parent := current
		current = filepath.Join(parent, name)
		if name == "" || name == "." || name == ".." {
			continue
		}
		switch found := r.visit(parent, name); found.fileType {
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
				r.watcher.watchName(parent, name, writeEvents)
			}
			return current
		}
	}
	return current
}

func (r resolver) visit(dir, name string) dirEntry {
	path := filepath.Join(dir, name)
	found, seen := r.entries[path]
	if !seen {
		r.watcher.watchName(dir, name, entryEvents)
		found = lookUp(path)
		r.entries[path] = found
	}
	return found
}

// intact tells whether every entry still leads where it did.
func (r resolver) intact() bool {
	for path, found := range r.entries {
		if lookUp(path) != found {
			return false
		}
	}
	return true
}
