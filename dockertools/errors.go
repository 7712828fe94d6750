package dockertools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/common/safetext"
)

// refusal is an error that the engine reported, as one plain line.
type refusal struct{ error }

func (r refusal) Error() string {
	return safetext.Line(strings.TrimPrefix(r.error.Error(), "Error response from daemon: "))
}

func (r refusal) Unwrap() error { return r.error }

// timeoutError is the cause with which a call's own deadline ends its context.
type timeoutError struct {
	endpoint endpoint
	after    time.Duration
}

func (t timeoutError) Error() string {
	return fmt.Sprintf("Docker at %s did not answer within %v; check the engine's load and its log", t.endpoint, t.after)
}

func (timeoutError) Unwrap() error { return container.ErrUnavailable }

// endOf tells a call's own deadline from its caller giving up.
func endOf(ctx context.Context) error {
	if timeout, ok := errors.AsType[timeoutError](context.Cause(ctx)); ok {
		return timeout
	}
	return ctx.Err()
}

func connectionLost(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	_, exchange := errors.AsType[*url.Error](err)
	return network || exchange || client.IsErrConnectionFailed(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// unreachable gives the cause and the remedy of a failed connection.
func unreachable(target endpoint, err error) error {
	if target.network == "unix" {
		if errors.Is(err, fs.ErrPermission) {
			return errclass.Mark(container.ErrUnavailable, errclass.Errorf(container.ErrPermission,
				"cannot use Docker at %s: permission denied; run as root or as a member of the socket's group, usually docker", target))
		}
		// The client discards the reason for a failed dial.
		if _, statErr := os.Stat(target.address); errors.Is(statErr, fs.ErrNotExist) {
			return errclass.Errorf(container.ErrUnavailable,
				"cannot reach Docker at %s: no such socket; install and start Docker, or set -docker_endpoint", target)
		}
	}
	cause := "nothing answers there"
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		cause = "the connection was closed"
	} else if detail, ok := errors.AsType[*url.Error](err); ok {
		cause = safetext.Line(detail.Err.Error())
	}
	return errclass.Errorf(container.ErrUnavailable,
		"cannot reach Docker at %s: %s; start Docker, or set -docker_endpoint", target, cause)
}
