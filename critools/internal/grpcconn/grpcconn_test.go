package grpcconn

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"podagent/agent/container"
)

func TestClosedSocketIsAMatterOfPermission(t *testing.T) {
	c := &Conn{socket: filepath.Join(t.TempDir(), "s"), timeout: time.Minute}
	listener, err := net.Listen("unix", c.socket)
	if err = errors.Join(err, os.Chmod(c.socket, 0)); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialed := make(chan error)
	go func() {
		// The mode does not bind root. This thread is never unlocked, so it ends here.
		runtime.LockOSThread()
		_ = unix.Setfsuid(65534)
		_, err := c.dial(t.Context(), "")
		dialed <- err
	}()
	err = c.Classify(t.Context(), status.Errorf(codes.Unavailable, "%v", <-dialed))
	if !errors.Is(err, container.ErrPermission) || !errors.Is(err, container.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
