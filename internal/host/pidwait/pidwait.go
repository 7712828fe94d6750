// Package pidwait learns of the end of a process that is not a child, at no
// cost while it runs: a pidfd waits in Go's poller.
package pidwait

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrNotSeen means that the process has ended, or runs out of the agent's sight.
var ErrNotSeen = errors.New("its process is not among those that the agent sees")

// Notify calls ended on a goroutine of its own when the process ends, unless
// ctx ends first. A PID may have been reused or be of another namespace, so
// genuine is asked once the handle holds the process.
func Notify(ctx context.Context, pid int, genuine func(pid int) bool, ended func()) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return ErrNotSeen
	} else if err != nil {
		return fmt.Errorf("cannot open a pidfd, which needs Linux 5.3: %w", err)
	}
	if err = unix.SetNonblock(fd, true); err == nil && !genuine(pid) {
		err = ErrNotSeen
	}
	if err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	handle := os.NewFile(uintptr(fd), "pidfd")
	raw, err := handle.SyscallConn()
	if err != nil {
		return errors.Join(err, handle.Close())
	}
	stop := context.AfterFunc(ctx, func() { handle.Close() })
	go func() {
		_ = raw.Read(hasEnded)
		handle.Close()
		if stop() {
			ended()
		}
	}()
	return nil
}

func hasEnded(fd uintptr) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
