package critools

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/grpcconn"
	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
	"podagent/internal/runtimes/execkill"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/runconfig"
)

// exitCannotRun is a shell's code, and Docker's, for a command that cannot be run.
const exitCannotRun = 126

// startPoll is how often a command that is late is looked for.
const startPoll = 100 * time.Millisecond

// Exec implements container.Runtime. The output is all of stdout, then stderr.
func (r *Runtime) Exec(ctx context.Context, id container.ID, command []string, outputLimit int) ([]byte, error) {
	if len(command) == 0 {
		return nil, outcome.ErrEmptyCommand
	}
	if err := r.containerRuns(ctx, id); errors.Is(err, context.DeadlineExceeded) {
		return nil, r.tooLate(err)
	} else if err != nil {
		return nil, outcome.Failed(err, "run the command")
	}
	reply, err := r.execSync(ctx, id, command)
	if err = blameIfStopped(ctx, err, r.containerRuns, id); err != nil {
		// There is no code to tell a fault of the command from one of the runtime.
		if !strings.Contains(err.Error(), "unable to start container process") {
			return nil, outcome.Failed(err, "run the command")
		}
		reply = &runtimeapi.ExecSyncResponse{ExitCode: exitCannotRun, Stderr: []byte(err.Error() + "\n")}
	}
	limit := max(outputLimit, 0)
	stdout, stderr := reply.GetStdout(), reply.GetStderr()
	stdout = stdout[:min(len(stdout), limit)]
	output := slices.Concat(stdout, stderr[:min(len(stderr), limit-len(stdout))])
	if code := reply.GetExitCode(); code != 0 {
		return output, &container.ExitError{Code: int(code), Output: output}
	}
	return output, nil
}

func (r *Runtime) execSync(ctx context.Context, id container.ID, command []string) (*runtimeapi.ExecSyncResponse, error) {
	request := &runtimeapi.ExecSyncRequest{ContainerId: string(id), Cmd: command}
	var timeout time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		// The runtime's own limit is for an agent that is gone or stopped by then.
		request.Timeout = int64(runconfig.WholeSeconds(time.Until(deadline) + r.tidyTimeout))
		timeout = time.Duration(request.Timeout)*time.Second + r.queryTimeout
	}
	// The runtime kills only the first process of a call that is dropped, and
	// the others are found through that one. So the call stays until they are dead.
	call, drop := context.WithCancel(context.WithoutCancel(ctx))
	defer drop()
	unanswered, answered := context.WithCancel(call)
	leave := r.enterCommand(id, command)
	began, idle := execkill.Now(), false
	stop := context.AfterFunc(ctx, func() {
		idle = r.awaitStart(unanswered, id, began) && errors.Is(ctx.Err(), context.DeadlineExceeded)
		leave(call, true)
		drop()
	})
	reply, err := r.runtime.ExecSync(call, request, grpcconn.Within(timeout))
	answered()
	if !stop() {
		if <-call.Done(); idle {
			return nil, r.tooLate(ctx.Err())
		}
		return nil, ctx.Err()
	}
	leave(ctx, errors.Is(err, container.ErrUnavailable))
	return reply, err
}

// awaitStart lets a command that is late begin, so that it can be found and
// killed whole. It reports whether it had to wait.
func (r *Runtime) awaitStart(ctx context.Context, id container.ID, since execkill.Moment) (late bool) {
	ctx, cancel := context.WithTimeout(ctx, r.tidyTimeout)
	defer cancel()
	for execkill.NothingNew(since, execkill.InCgroupOf(id)) {
		if late = true; !backoff.Sleep(ctx, startPoll) {
			break
		}
	}
	return late
}

// tooLate is for a command whose time ran out while it was not running, so that
// a probe does not hold the runtime's fault against the container.
func (r *Runtime) tooLate(err error) error {
	return errclass.Errorf(container.ErrUnavailable, "the runtime at %s did not run the command or answer for it in time: %w", r.socket, err)
}
