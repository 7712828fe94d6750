package critools

import (
	"context"
	"errors"
	"fmt"
	"io"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/streaming"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/relay"
)

// ExecStream implements container.Runtime.
func (r *Runtime) ExecStream(ctx context.Context, id container.ID, command []string, streams container.Streams) error {
	if len(command) == 0 {
		return outcome.ErrEmptyCommand
	}
	return streamWhile(ctx, r.containerRuns, id, "run the command", func() error {
		reply, err := r.runtime.Exec(ctx, &runtimeapi.ExecRequest{
			ContainerId: string(id), Cmd: command, Tty: streams.TTY, Stdin: streams.Stdin != nil, Stdout: true, Stderr: !streams.TTY,
		})
		if err != nil {
			return err
		}
		leave := r.enterCommand(id, command)
		err = relay.Run(ctx, streams, func(ctx context.Context, streams container.Streams) error {
			// Told of the end of a terminal's input, containerd drops the rest of its output.
			return r.streamTarget(reply.GetUrl()).Command(ctx, streams, !streams.TTY)
		})
		// The runtime lets a command run on whose caller has left.
		_, exited := errors.AsType[*container.ExitError](err)
		leave(ctx, err != nil && !exited)
		return err
	})
}

// Attach implements container.Runtime.
func (r *Runtime) Attach(ctx context.Context, id container.ID, streams container.Streams) error {
	return streamWhile(ctx, r.containerRuns, id, "attach", func() error {
		streams, err := r.asDeclared(ctx, id, streams)
		if err != nil {
			return err
		}
		reply, err := r.runtime.Attach(ctx, &runtimeapi.AttachRequest{
			ContainerId: string(id), Tty: streams.TTY, Stdin: streams.Stdin != nil, Stdout: true, Stderr: !streams.TTY,
		})
		if err != nil {
			return err
		}
		return relay.Run(ctx, streams, func(ctx context.Context, streams container.Streams) error {
			return r.streamTarget(reply.GetUrl()).Command(ctx, streams, true)
		})
	})
}

// PortForward implements container.Runtime.
func (r *Runtime) PortForward(ctx context.Context, sandbox container.ID, port int32, stream io.ReadWriter) error {
	return relay.RunPort(ctx, port, stream, func(ctx context.Context, streams container.Streams) error {
		return streamWhile(ctx, r.sandboxRuns, sandbox, fmt.Sprintf("forward port %d", port), func() error {
			reply, err := r.runtime.PortForward(ctx, &runtimeapi.PortForwardRequest{PodSandboxId: string(sandbox), Port: []int32{port}})
			if err != nil {
				return err
			}
			return r.streamTarget(reply.GetUrl()).Port(ctx, port, streams)
		})
	})
}

func (r *Runtime) streamTarget(url string) streaming.Target {
	return streaming.Target{URL: url, Timeout: r.queryTimeout}
}

// streamWhile calls stream if id runs.
func streamWhile(ctx context.Context, runs func(context.Context, container.ID) error, id container.ID, action string, stream func() error) error {
	err := runs(ctx, id)
	if err == nil {
		err = stream()
		if _, exited := errors.AsType[*container.ExitError](err); exited {
			return err
		}
		err = blameIfStopped(ctx, err, runs, id)
	}
	return outcome.Failed(err, "%s", action)
}

// asDeclared fits streams to what the container has: containerd never ends an
// attach that asks for more. Where the runtime does not tell, the caller's word stands.
func (r *Runtime) asDeclared(ctx context.Context, id container.ID, streams container.Streams) (container.Streams, error) {
	more, err := r.containerDetails(ctx, id)
	if more.Config != nil {
		if streams.TTY = more.Config.TTY; !more.Config.Stdin {
			streams.Stdin = nil
		}
	}
	return streams, err
}
