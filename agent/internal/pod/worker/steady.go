package worker

import (
	"context"
	"fmt"
	"os"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/internal/common/backoff"
)

const (
	// steadyAfter is how long a container must be seen to run before that is
	// believed. One that exits at once is seen running for a moment.
	steadyAfter = 500 * time.Millisecond
	// lateExit bounds how long a busy runtime may take to tell of an exit.
	lateExit = 20 * time.Second
)

// confirmRuns marks the runs whose process is found alive a moment after their
// start. It returns when to look again.
func (l *loop) confirmRuns(ctx context.Context) (review time.Time) {
	for i := range l.observed.Runs {
		switch run := &l.observed.Runs[i]; {
		case !run.Running() || run.Steady:
			run.ConfirmAt = time.Time{}
		case time.Now().Before(run.ConfirmAt):
		case run.ConfirmAt.IsZero() && time.Since(run.StartedAt) > lateExit, !run.ConfirmAt.IsZero() && l.alive(ctx, *run):
			run.Steady, run.ConfirmAt = true, time.Time{}
		default:
			run.ConfirmAt = time.Now().Add(steadyAfter)
		}
		review = backoff.Earliest(review, l.observed.Runs[i].ConfirmAt)
	}
	return review
}

// alive asks the kernel where it can, which knows of an exit before the runtime does.
func (l *loop) alive(ctx context.Context, run plan.Run) bool {
	if l.LocalRuntime && processLives(l.observed.Sandbox(run.Sandbox).PID) && time.Since(run.StartedAt).Abs() < lateExit {
		return processLives(run.PID)
	}
	current, err := l.Runtime.ContainerStatus(ctx, run.ID)
	if err == nil && current.State == container.StateRunning {
		return true
	}
	l.Cache.Invalidate(l.identity.UID, run.ID)
	return false
}

// processLives is false for a zombie, which has no command line.
func processLives(pid int) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return len(line) > 0
}
