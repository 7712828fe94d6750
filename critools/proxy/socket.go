package proxy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const (
	// socketMode admits the owner alone: who may call a runtime is root on its machine.
	socketMode = 0o600
	// longestSocketPath is what fits into a sockaddr_un.
	longestSocketPath = 107
)

func socketPath(endpoint string) (string, error) {
	given := strings.TrimPrefix(endpoint, "unix://")
	path := filepath.Clean(given)
	switch {
	case given == "", strings.Contains(given, "://"):
		return "", fmt.Errorf("%q is not a Unix socket: give unix:///path or a path", endpoint)
	case path[0] == '@', path[0] == 0:
		return "", fmt.Errorf("%q is an abstract socket, which is open to every user: give a path", endpoint)
	case len(path) > longestSocketPath:
		return "", fmt.Errorf("%q is longer than the %d bytes that a socket's path can have", path, longestSocketPath)
	}
	return path, nil
}

// socket removes its file when it closes, unless another has taken the path.
type socket struct {
	net.Listener
	path   string
	file   fs.FileInfo
	unlink sync.Once
}

func listen(path, upstream string) (net.Listener, error) {
	loop := fmt.Errorf("%s is the upstream socket too: listen on another path", path)
	if path == upstream || sameFile(path, upstream) {
		return nil, loop
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	// Linux gives the file the mode of the unbound socket, so it is never open wider.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var chmodErr error
		err := raw.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), socketMode) })
		return errors.Join(err, chmodErr)
	}}
	listener, err := config.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	file, err := os.Lstat(path)
	// A link to the path leads somewhere only now.
	if err == nil && sameFile(path, upstream) {
		err = loop
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	return &socket{Listener: listener, path: path, file: file}, nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// removeStale removes only a socket that is known to have no listener.
func removeStale(path string) error {
	file, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case file.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket: listen on another path", path)
	}
	conn, err := net.Dial("unix", path)
	switch {
	case err == nil:
		conn.Close()
		return fmt.Errorf("%s is in use: stop what listens there, or listen on another path", path)
	case !errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%s may be in use: %w", path, err)
	}
	return os.Remove(path)
}

func (s *socket) Close() error {
	s.unlink.Do(func() {
		if file, err := os.Lstat(s.path); err == nil && os.SameFile(file, s.file) {
			os.Remove(s.path)
		}
	})
	return s.Listener.Close()
}
