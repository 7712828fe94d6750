// Package rootdir finds, makes and locks the directory that holds a daemon's state.
package rootdir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// System is the default for root.
const System = "/var/lib/podagent"

// Dir is a root directory that this process alone uses.
type Dir struct {
	// Path is absolute and has no symlinks, so that every spelling of one
	// directory owns the same containers.
	Path string
	lock *os.File
}

// Lock takes the directory at path, or the user's default if path is empty.
// The kernel frees the lock when the process ends, however it ends.
func Lock(path string) (*Dir, error) {
	path, err := resolve(path)
	if err != nil {
		return nil, fmt.Errorf("cannot use the root directory: %w; choose a writable one with -root_dir", err)
	}
	lock, err := os.OpenFile(filepath.Join(path, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the root directory: %w; choose a writable one with -root_dir", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		defer func() { _ = lock.Close() }()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("root directory %s is locked by %s: stop that, or choose another with -root_dir", path, holder(lock))
		}
		return nil, fmt.Errorf("cannot lock root directory %s: %w; choose one on a local disk with -root_dir", path, err)
	}
	// The ID only improves a message, so a full disk is no reason to stop.
	_ = lock.Truncate(0)
	_, _ = lock.WriteString(strconv.Itoa(os.Getpid()) + "\n")
	return &Dir{Path: path, lock: lock}, nil
}

// Unlock gives the directory up.
func (d *Dir) Unlock() { _ = d.lock.Close() }

func holder(lock io.Reader) string {
	const longestPID = 16
	text, _ := io.ReadAll(io.LimitReader(lock, longestPID))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return "another podagent (process " + strconv.Itoa(pid) + ")"
	}
	return "another podagent"
}

func resolve(path string) (string, error) {
	path, err := Find(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Default returns the directory that this user's agent takes when given none.
func Default() (string, error) { return defaultPath(os.Geteuid()) }

func defaultPath(uid int) (string, error) {
	if uid == 0 {
		return System, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "podagent"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "podagent"), err
}
