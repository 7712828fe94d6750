package dockertools

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/docker/docker/api/types"
	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/relay"
)

// detachKeys are keys that nobody types. They cannot be turned off, and the
// engine's own would hold back each Ctrl-P.
const detachKeys = "ctrl-@,ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-],ctrl-_"

// ExecStream implements container.Runtime.
func (r *Runtime) ExecStream(ctx context.Context, id container.ID, command []string, streams container.Streams) error {
	if len(command) == 0 {
		return outcome.ErrEmptyCommand
	}
	if _, err := r.own(ctx, roleContainer, id); err != nil {
		return outcome.Failed(err, "run the command")
	}
	options := dockercontainer.ExecOptions{Cmd: command, AttachStdin: streams.Stdin != nil, Tty: streams.TTY, DetachKeys: detachKeys}
	return relay.Run(ctx, streams, func(ctx context.Context, streams container.Streams) error {
		code, err := r.exec(ctx, id, options, func(execID string, attached types.HijackedResponse) error {
			end := attached.CloseWrite
			if streams.TTY {
				// The engine would drop the rest of the output, and tell the command nothing.
				end = nil
				r.resize(ctx, streams.Resize, (*client.Client).ContainerExecResize, execID)
			}
			relay.Feed(attached.Conn, streams.Stdin, end)
			return r.copyOutput(ctx, id, attached, streams)
		})
		if err != nil {
			return outcome.Failed(r.blameIfStopped(ctx, roleContainer, id, err), "run the command")
		}
		if code != 0 {
			return &container.ExitError{Code: code}
		}
		return nil
	})
}

// Attach implements container.Runtime.
func (r *Runtime) Attach(ctx context.Context, id container.ID, streams container.Streams) error {
	found, err := r.inspectRunning(ctx, roleContainer, id)
	if err != nil {
		return outcome.Failed(err, "attach")
	}
	if streams.TTY = found.Config.Tty; !found.Config.OpenStdin {
		streams.Stdin = nil
	}
	options := dockercontainer.AttachOptions{Stream: true, Stdin: streams.Stdin != nil, Stdout: true, Stderr: true, DetachKeys: detachKeys}
	return relay.Run(ctx, streams, func(ctx context.Context, streams container.Streams) error {
		var attached types.HijackedResponse
		stop, err := r.engine.open(ctx, func(ctx context.Context, docker *client.Client) (err error) {
			attached, err = docker.ContainerAttach(owningConnection(ctx), string(id), options)
			return err
		})
		if err != nil {
			return outcome.Failed(r.blameIfStopped(ctx, roleContainer, id, err), "attach")
		}
		defer stop()
		if streams.TTY {
			r.resize(ctx, streams.Resize, (*client.Client).ContainerResize, string(id))
		}
		relay.Feed(attached.Conn, streams.Stdin, attached.CloseWrite)
		if err = r.engine.classify(ctx, r.copyOutput(ctx, id, attached, streams)); err == nil {
			// The stream also ends in silence when the engine does.
			_, err = r.inspect(ctx, roleContainer, id)
		}
		return outcome.Failed(outcome.IgnoreNotFound(err), "stay attached")
	})
}

func (r *Runtime) inspectRunning(ctx context.Context, kind labels.Role, id container.ID) (inspection, error) {
	found, err := r.inspect(ctx, kind, id)
	if err == nil && !found.State.Running {
		err = outcome.NotRunning(kind, id)
	}
	return found, err
}

type resizeCall func(*client.Client, context.Context, string, dockercontainer.ResizeOptions) error

func (r *Runtime) resize(ctx context.Context, sizes <-chan container.TerminalSize, call resizeCall, id string) {
	relay.Resize(ctx, sizes, func(size container.TerminalSize) error {
		return r.engine.query(ctx, func(ctx context.Context, docker *client.Client) error {
			return call(docker, ctx, id, dockercontainer.ResizeOptions{Width: uint(size.Width), Height: uint(size.Height)})
		})
	})
}

func (r *Runtime) copyOutput(ctx context.Context, id container.ID, attached types.HijackedResponse, streams container.Streams) error {
	running, cancel := r.whileRunning(ctx, id)
	defer cancel()
	output := drainingReader{attached, running}
	defer context.AfterFunc(running, output.limitWait)()
	return demultiplex(streams.Stdout, streams.Stderr, output, streams.TTY)
}

// demultiplex copies a container's output. A terminal has one stream, which comes without frames.
func demultiplex(stdout, stderr io.Writer, from io.Reader, tty bool) (err error) {
	if tty {
		_, err = io.Copy(stdout, from)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, from)
	}
	return err
}

// drainingReader ends once the container has stopped and its stream is silent.
// The engine may leave that open, and a slow caller must still get all of it.
type drainingReader struct {
	attached types.HijackedResponse
	running  context.Context
}

func (d drainingReader) limitWait() {
	_ = d.attached.Conn.SetReadDeadline(time.Now().Add(execWatchInterval))
}

func (d drainingReader) Read(p []byte) (int, error) {
	if d.running.Err() != nil {
		d.limitWait()
	}
	n, err := d.attached.Reader.Read(p)
	// A reset is how the stream ends if input was left unread.
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, syscall.ECONNRESET) {
		err = io.EOF
	}
	return n, err
}
