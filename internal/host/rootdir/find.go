package rootdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Find returns the path that Lock would take, and makes nothing.
func Find(path string) (string, error) { return find(agent, path) }

func find(program, path string) (string, error) {
	var err error
	if path == "" {
		if path, err = defaultPath(program, os.Geteuid()); err != nil {
			return "", err
		}
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = Find(filepath.Dir(path))
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	return resolved, err
}

// Gone reports whether there is no longer a root directory at path. Empty
// directories and mount points, which a move can leave, do not count as one.
func Gone(path string) bool {
	_, err := os.Stat(filepath.Join(path, "lock"))
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Holder returns the ID of the process that uses the directory, or 0 if none is
// in sight. It does not try the lock, which could turn a starting agent away.
func Holder(path string) int {
	name := filepath.Join(path, "lock")
	text, _ := os.ReadFile(name)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0
	}
	lock, _ := os.Stat(name)
	descriptors, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*")
	for _, descriptor := range descriptors {
		if open, err := os.Stat(descriptor); err == nil && os.SameFile(open, lock) {
			return pid
		}
	}
	return 0
}
