package dockertools

import (
	"context"
	"errors"
	"time"

	"github.com/docker/docker/api/types"
	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/golang/glog"

	"podagent/agent/container"
	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
	"podagent/internal/runtimes/execkill"
	"podagent/internal/runtimes/outcome"
)

const (
	firstExecPoll   = 2 * time.Millisecond
	longestExecPoll = 250 * time.Millisecond
	// execWatchInterval is long enough that most commands end before the first look.
	execWatchInterval = time.Second
)

// Exec implements container.Runtime.
func (r *Runtime) Exec(ctx context.Context, id container.ID, command []string, outputLimit int) ([]byte, error) {
	if len(command) == 0 {
		return nil, outcome.ErrEmptyCommand
	}
	if _, err := r.own(ctx, roleContainer, id); err != nil {
		return nil, outcome.Failed(r.tooLate(err), "run the command")
	}
	output := &limitedBuffer{limit: max(outputLimit, 0)}
	whileRunning, cancel := r.whileRunning(ctx, id)
	defer cancel()
	code, err := r.exec(whileRunning, id, dockercontainer.ExecOptions{Cmd: command}, func(_ string, attached types.HijackedResponse) error {
		_, err := stdcopy.StdCopy(output, output, attached.Reader)
		return err
	})
	if err != nil {
		return output.bytes, outcome.Failed(r.blameIfStopped(ctx, roleContainer, id, err), "run the command")
	}
	if code != 0 {
		return output.bytes, &container.ExitError{Code: code, Output: output.bytes}
	}
	return output.bytes, nil
}

// whileRunning returns a context that ends once the container has stopped. If
// one that shares a PID namespace exits as a command ends, the engine may leave
// the command's stream open for ever.
func (r *Runtime) whileRunning(ctx context.Context, id container.ID) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for backoff.Sleep(ctx, execWatchInterval) {
			found, err := r.inspect(ctx, roleContainer, id)
			if errors.Is(err, container.ErrNotFound) || err == nil && !found.State.Running {
				cancel()
			}
		}
	}()
	return ctx, cancel
}

// exec runs a command, and kills it if ctx ends first. converse gets its
// connection, and returns at the end of the output.
func (r *Runtime) exec(ctx context.Context, id container.ID, options dockercontainer.ExecOptions, converse func(execID string, attached types.HijackedResponse) error) (code int, err error) {
	options.AttachStdout, options.AttachStderr = true, true
	created, err := ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) (dockercontainer.ExecCreateResponse, error) {
		return docker.ContainerExecCreate(ctx, string(id), options)
	})
	if err != nil {
		return 0, r.tooLate(err)
	}
	execID := created.ID
	var attached types.HijackedResponse
	stop, err := r.engine.open(ctx, func(ctx context.Context, docker *client.Client) (err error) {
		attached, err = docker.ContainerExecAttach(owningConnection(ctx), execID, dockercontainer.ExecAttachOptions{Tty: options.Tty})
		return err
	})
	opened := err == nil
	if opened {
		err = r.engine.classify(ctx, converse(execID, attached))
		stop()
	}
	if err == nil {
		code, err = r.awaitExit(ctx, execID)
	}
	if err != nil && ctx.Err() != nil {
		if began := r.abortExec(ctx, id, execID); !began || !opened {
			err = r.tooLate(err)
		}
	}
	return code, err
}

// tooLate blames the engine if a command's time ran out before it was seen to
// run, so that a probe does not hold that against the container.
func (r *Runtime) tooLate(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return errclass.Errorf(container.ErrUnavailable, "the engine at %s did not start the command in time: %w", r.engine.endpoint, err)
}

// awaitExit polls, because the output can end before the exit is recorded.
func (r *Runtime) awaitExit(ctx context.Context, execID string) (int, error) {
	began := time.Now()
	for delay := firstExecPoll; ; delay = min(2*delay, longestExecPoll) {
		state, err := r.inspectExec(ctx, execID)
		switch {
		case err != nil:
			return 0, err
		case execEnded(state):
			return state.ExitCode, nil
		case !state.Running && time.Since(began) > r.engine.queryTimeout:
			return 0, errors.New("the engine never started it")
		}
		if !backoff.Sleep(ctx, delay) {
			return 0, endOf(ctx)
		}
	}
}

// execEnded tells a success from an exec that never started, which also reads
// as not running with code 0, but has no PID.
func execEnded(state dockercontainer.ExecInspect) bool {
	return !state.Running && (state.Pid != 0 || state.ExitCode != 0)
}

func (r *Runtime) inspectExec(ctx context.Context, execID string) (dockercontainer.ExecInspect, error) {
	return ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) (dockercontainer.ExecInspect, error) {
		return docker.ContainerExecInspect(ctx, execID)
	})
}

// abortExec kills a command from the host, as no call of the API does that.
// It reports whether the engine had started the command by then.
func (r *Runtime) abortExec(ctx context.Context, id container.ID, execID string) (began bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(tidyTimeout, r.engine.queryTimeout))
	defer cancel()
	state, err := r.inspectExec(ctx, execID)
	began = err == nil && (state.Pid != 0 || execEnded(state))
	// The engine may be starting it still.
	for delay := firstExecPoll; err == nil && state.Pid == 0 && !execEnded(state); delay = min(2*delay, longestExecPoll) {
		if !backoff.Sleep(ctx, delay) {
			err = endOf(ctx)
			break
		}
		state, err = r.inspectExec(ctx, execID)
	}
	if err == nil && state.Pid != 0 {
		var found inspection
		if found, err = r.inspect(ctx, roleContainer, id); err == nil && found.State.Running {
			err = execkill.Kill(state.Pid, found.State.Pid, execkill.InCgroupOf(id))
		}
	}
	endedAlready := errors.Is(err, execkill.ErrNotSeen) && execEnded(state)
	if outcome.IgnoreNotFound(err) != nil && !endedAlready {
		r.warnOfAbandonedExec.Do(func() {
			glog.Warningf("Cannot kill a command that ran out of time in container %.12s, so such commands may pile up "+
				"(run the agent as root, in the engine's PID namespace): %v", id, err)
		})
	}
	return began
}

// limitedBuffer keeps the start of its input and accepts the rest, so that the
// command never blocks on its output.
type limitedBuffer struct {
	bytes []byte
	limit int
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	b.bytes = append(b.bytes, p[:min(len(p), b.limit-len(b.bytes))]...)
	return len(p), nil
}
