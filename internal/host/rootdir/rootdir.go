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

const (
	agent        = "podagent"
	systemParent = "/var/lib/"
	// System is the agent's default for root.
	System = systemParent + agent
)

// Dir is a root directory that this process alone uses.
type Dir struct {
	// Path is absolute and has no symlinks, so that every spelling of one
	// directory owns the same containers.
	Path string
	lock *os.File
}

// Lock takes the directory at path, or the user's default if path is empty.
// The kernel frees the lock when the process ends, however it ends.
func Lock(path string) (*Dir, error) { return LockFor(agent, path) }

// LockFor is Lock with the default of the program of that name.
func LockFor(program, path string) (*Dir, error) {
	var lock *os.File
	path, err := resolve(program, path)
	if err == nil {
		lock, err = os.OpenFile(filepath.Join(path, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the root directory: %w; choose a writable one with -root_dir", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		defer func() { _ = lock.Close() }()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("root directory %s is locked by %s: stop that, or choose another with -root_dir", path, holder(program, lock))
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

func holder(program string, lock io.Reader) string {
	const longestPID = 16
	text, _ := io.ReadAll(io.LimitReader(lock, longestPID))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return "another " + program + " (process " + strconv.Itoa(pid) + ")"
	}
	return "another " + program
}

func resolve(program, path string) (string, error) {
	path, err := find(program, path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Default returns the directory that this user's agent takes when given none.
func Default() (string, error) { return defaultPath(agent, os.Geteuid()) }

func defaultPath(program string, uid int) (string, error) {
	if uid == 0 {
		return systemParent + program, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, program), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", program), err
}
