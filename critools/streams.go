package critools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/agent/container/relay"
	"podagent/critools/internal/remote"
	"podagent/internal/errclass"
)

const defaultStreamOpenTimeout = 30 * time.Second

// ExecStream implements container.Runtime. CRI has no way to kill the command.
func (r *Runtime) ExecStream(ctx context.Context, id container.ID, command []string, streams container.Streams) error {
	if len(command) == 0 {
		return errors.New("cannot run an empty command")
	}
	running := func() error { return r.containerRuns(ctx, id) }
	return streamWhile(ctx, running, "run the command", func() error {
		reply, err := r.runtime.Exec(ctx, &runtimeapi.ExecRequest{
			ContainerId: string(id), Cmd: command, Tty: streams.TTY, Stdin: streams.Stdin != nil, Stdout: true, Stderr: !streams.TTY,
		})
		if err != nil {
			return err
		}
		return relay.Run(ctx, streams, func(ctx context.Context, streams container.Streams) error {
			// Told of the end of a terminal's input, containerd drops the rest of its output.
			return r.streamTarget(reply.GetUrl()).Command(ctx, streams, !streams.TTY)
		})
	})
}

// Attach implements container.Runtime.
func (r *Runtime) Attach(ctx context.Context, id container.ID, streams container.Streams) error {
	running := func() error { return r.containerRuns(ctx, id) }
	return streamWhile(ctx, running, "attach", func() error {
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
	running := func() error { return r.sandboxRuns(ctx, sandbox) }
	return relay.RunPort(ctx, port, stream, func(ctx context.Context, streams container.Streams) error {
		return streamWhile(ctx, running, fmt.Sprintf("forward port %d", port), func() error {
			reply, err := r.runtime.PortForward(ctx, &runtimeapi.PortForwardRequest{PodSandboxId: string(sandbox), Port: []int32{port}})
			if err != nil {
				return err
			}
			return r.streamTarget(reply.GetUrl()).Port(ctx, port, streams)
		})
	})
}

func (r *Runtime) streamTarget(url string) remote.Target {
	return remote.Target{URL: url, Timeout: cmp.Or(r.options.Timeout, defaultStreamOpenTimeout)}
}

// streamWhile asks running before stream, and again if that fails, as a runtime
// has no code for a thing that has stopped.
func streamWhile(ctx context.Context, running func() error, action string, stream func() error) error {
	err := running()
	if err == nil {
		err = stream()
		if _, exited := errors.AsType[*container.ExitError](err); err == nil || exited {
			return err
		}
		if ctx.Err() == nil && !errors.Is(err, container.ErrUnavailable) {
			if now := running(); errors.Is(now, container.ErrNotRunning) || errors.Is(now, container.ErrNotFound) {
				err = now
			}
		}
	}
	return fmt.Errorf("cannot %s: %w", action, err)
}

func (r *Runtime) containerRuns(ctx context.Context, id container.ID) error {
	status, err := r.ownContainer(ctx, id)
	if err == nil && status.GetState() != runtimeapi.ContainerState_CONTAINER_RUNNING {
		return errclass.Errorf(container.ErrNotRunning, "container %.12s is not running", id)
	}
	return err
}

func (r *Runtime) sandboxRuns(ctx context.Context, id container.ID) error {
	status, err := r.ownSandbox(ctx, id)
	if err == nil && status.GetState() != runtimeapi.PodSandboxState_SANDBOX_READY {
		return errclass.Errorf(container.ErrNotRunning, "sandbox %.12s is not running", id)
	}
	return err
}

// asDeclared fits streams to what the container has: containerd never ends an
// attach that asks for more. Where the runtime does not tell, the caller's word stands.
func (r *Runtime) asDeclared(ctx context.Context, id container.ID, streams container.Streams) (container.Streams, error) {
	reply, err := r.runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: string(id), Verbose: true})
	var info struct {
		Config *struct{ Stdin, TTY bool }
	}
	if json.Unmarshal([]byte(reply.GetInfo()["info"]), &info) == nil && info.Config != nil {
		if streams.TTY = info.Config.TTY; !info.Config.Stdin {
			streams.Stdin = nil
		}
	}
	return streams, err
}
