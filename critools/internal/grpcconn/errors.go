package grpcconn

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/common/safetext"
)

// Classify words the failure of a call as one plain line, with its class. One
// that the runtime has no method for matches errors.ErrUnsupported.
func (c *Conn) Classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if err := ended(ctx); err != nil {
		return err
	}
	failure := status.Convert(err)
	text := safetext.Line(failure.Message())
	switch code := failure.Code(); {
	// containerd has no code for the time in which it loads its state.
	case code == codes.Unavailable, code == codes.Canceled, strings.Contains(text, "server is not initialized yet"):
		c.breaks.Add(1)
		return c.unreachable(text)
	case code == codes.DeadlineExceeded:
		return errclass.Errorf(container.ErrUnavailable, "the runtime at %s ran out of time: %s", c.socket, text)
	case code == codes.Unimplemented && strings.HasPrefix(text, "unknown service"):
		return errclass.Errorf(container.ErrUnavailable, "the runtime at %s does not serve CRI v1; run `podagent setup-containerd`, which takes "+
			`"cri" out of disabled_plugins, or see in its log why that plugin did not load`, c.socket)
	case code == codes.Unimplemented:
		return errclass.Mark(errors.ErrUnsupported, errors.New(text))
	case code == codes.NotFound:
		return errclass.Mark(container.ErrNotFound, errors.New(text))
	case code == codes.ResourceExhausted && strings.Contains(text, "larger than max"):
		return errors.New("the runtime's answer is over the limit of 16 MiB")
	}
	return errors.New(text)
}

func (c *Conn) timedOut(method string, after time.Duration) error {
	return errclass.Errorf(container.ErrUnavailable, "the runtime at %s did not answer %s within %v; check its load and its log", c.socket, method, after)
}

func (c *Conn) unreachable(cause string) error {
	if dialErr := c.dialErr.Load(); dialErr != nil {
		switch {
		case errors.Is(*dialErr, fs.ErrPermission):
			return errclass.Mark(container.ErrUnavailable, errclass.Errorf(container.ErrPermission,
				"cannot use the runtime at %s: permission denied; run as root", c.socket))
		case errors.Is(*dialErr, fs.ErrNotExist):
			cause = "no such socket"
		case errors.Is(*dialErr, syscall.ECONNREFUSED):
			cause = "nothing answers there"
		}
	}
	return errclass.Errorf(container.ErrUnavailable, "cannot reach the runtime at %s: %s; start it, or set -container_runtime_endpoint", c.socket, cause)
}
