// Package peer finds the process behind a runtime's socket.
package peer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"podagent/internal/common/errclass"
)

// Of returns who listens on socket. Its Pid is zero if that process is out of sight.
func Of(ctx context.Context, socket string) (peer *unix.Ucred, err error) {
	var dialer net.Dialer
	connection, err := dialer.DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	raw, err := connection.(*net.UnixConn).SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(closed, err)
}

// CheckNamespaces returns an errors.ErrUnsupported unless the runtime on socket
// shares the caller's PID and network namespaces.
func CheckNamespaces(ctx context.Context, socket string) error {
	peer, err := Of(ctx, socket)
	if err != nil {
		return err
	}
	return compare(int(peer.Pid), socket)
}

func compare(pid int, socket string) error {
	elsewhere := func(kind string) error {
		return errclass.Errorf(errors.ErrUnsupported, "the runtime at %s is in another %s namespace than the agent; run the agent in the runtime's", socket, kind)
	}
	if pid == 0 {
		return elsewhere("PID")
	}
	for _, namespace := range []struct{ file, kind string }{{"pid", "PID"}, {"net", "network"}} {
		// The main thread may be stuck in a pod's namespace, and this one is not.
		own, err := os.Readlink("/proc/thread-self/ns/" + namespace.file)
		if err != nil {
			return err
		}
		switch theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, namespace.file)); {
		// With hidepid, another user's process seems not to exist.
		case errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist) && errors.Is(unix.Kill(pid, 0), unix.EPERM):
			return errclass.Errorf(errors.ErrUnsupported, "the agent may not inspect the runtime at %s; run the agent as root", socket)
		case err != nil:
			return fmt.Errorf("cannot inspect the runtime at %s: %w", socket, err)
		case theirs != own:
			return elsewhere(namespace.kind)
		}
	}
	return nil
}
