package critools

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/golang/glog"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/agent/container/runspec"
	"podagent/critools/internal/link"
	"podagent/internal/execkill"
)

// exitCannotRun is a shell's code, and Docker's, for a command that cannot be run.
const exitCannotRun = 126

var errEmptyCommand = errors.New("cannot run an empty command")

// Exec implements container.Runtime. The output is all of stdout, then stderr.
func (r *Runtime) Exec(ctx context.Context, id container.ID, command []string, outputLimit int) ([]byte, error) {
	if len(command) == 0 {
		return nil, errEmptyCommand
	}
	if err := r.containerRuns(ctx, id); err != nil {
		return nil, failed(err, "run the command")
	}
	reply, err := r.execSync(ctx, id, command)
	if err = blame(ctx, err, r.containerRuns, id); err != nil {
		// There is no code to tell a fault of the command from one of the runtime.
		if !strings.Contains(err.Error(), "unable to start container process") {
			return nil, failed(err, "run the command")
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
		request.Timeout = int64(runspec.WholeSeconds(time.Until(deadline) + time.Second))
		timeout = time.Duration(request.Timeout)*time.Second + r.queryTimeout
	}
	// The runtime kills only the first process of a call that is dropped, and
	// the others are found through that one. So the call stays until they are dead.
	call, drop := context.WithCancel(context.WithoutCancel(ctx))
	defer drop()
	began := execkill.Now()
	defer context.AfterFunc(ctx, func() {
		r.killCommand(call, id, command, began)
		drop()
	})()
	reply, err := r.runtime.ExecSync(call, request, link.Within(timeout))
	if ctx.Err() != nil {
		<-call.Done()
		return nil, ctx.Err()
	}
	return reply, err
}

func (r *Runtime) killCommand(ctx context.Context, id container.ID, command []string, began execkill.Moment) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.tidyTimeout)
	defer cancel()
	more, err := r.containerDetails(ctx, id)
	if err == nil {
		inside := execkill.InCgroupOf(id)
		err = execkill.ErrNotSeen
		if leader, found := execkill.Find(command, began, more.PID, inside); found {
			err = execkill.Kill(leader, more.PID, inside)
		}
	}
	if err != nil {
		glog.V(1).Infof("Cannot kill all of a command in container %.12s: %v", id, err)
	}
}
