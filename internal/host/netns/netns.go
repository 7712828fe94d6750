// Package netns runs code in the network namespace of a container's process.
package netns

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"podagent/internal/host/osthread"
)

// ErrNotSeen means that the process has just ended, or runs out of the agent's sight.
var ErrNotSeen = errors.New("the sandbox's process is not among those that the agent sees")

// Open returns the network namespace of a process, but only if that really is
// in the container: the PID may have been reused, or be of another machine.
func Open(pid int, containerID string) (*os.File, error) {
	namespace, err := open(pid, containerID)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil, ErrNotSeen
	}
	return namespace, err
}

// OpenPath returns the network namespace that is mounted at path. The file
// that an unmounted one leaves behind counts as not seen.
func OpenPath(path string) (*os.File, error) {
	namespace, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotSeen
	} else if err != nil {
		return nil, err
	}
	if kind, err := unix.IoctlRetInt(int(namespace.Fd()), unix.NS_GET_NSTYPE); err != nil || kind != unix.CLONE_NEWNET {
		return nil, errors.Join(ErrNotSeen, namespace.Close())
	}
	return namespace, nil
}

func open(pid int, containerID string) (*os.File, error) {
	// An open /proc/<pid> stays with one process.
	process, err := os.Open("/proc/" + strconv.Itoa(pid))
	if err != nil {
		return nil, err
	}
	defer process.Close()
	entry := func(name string) (*os.File, error) {
		fd, err := unix.Openat(int(process.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("cannot open the sandbox's %s: %w", name, err)
		}
		return os.NewFile(uintptr(fd), name), nil
	}
	file, err := entry("cgroup")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cgroups, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	// A runtime names a cgroup <id>, <prefix>-<id>.scope or <slice>:<prefix>:<id>.
	words := strings.FieldsFunc(string(cgroups), func(r rune) bool { return strings.ContainsRune("/-.:\n", r) })
	if !slices.Contains(words, containerID) {
		return nil, ErrNotSeen
	}
	return entry("ns/net")
}

// Do runs work in the namespace. Sockets that work makes stay there; goroutines
// that it starts are outside.
func Do(namespace *os.File, work func() error) error {
	return osthread.Disposable(func() error {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("cannot enter the sandbox's network: %w", err)
		}
		return work()
	})
}

// DoInNew is Do in an empty namespace, which ends with work.
func DoInNew(work func() error) error {
	return osthread.Disposable(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("cannot make a network namespace: %w", err)
		}
		return work()
	})
}
