package worker

import (
	"context"
	"slices"

	"podagent/agent/container"
	"podagent/agent/internal/pod/status"
	"podagent/internal/host/pidwait"
	"podagent/internal/runtimes/execkill"
)

// process is the main process of a run. One that somebody restarts by hand keeps its ID.
type process struct {
	id  container.ID
	pid int
}

// watchProcesses has the kernel tell of each run's end. The runtime does so only when it has
// cleaned up, and the loop may be waiting for it, while clients would be sent to a closed port.
func (l *loop) watchProcesses(ctx context.Context) {
	var watched []process
	for _, run := range l.observed.Runs {
		if !l.LocalRuntime || !run.Running() {
			continue
		}
		main := process{run.ID, run.PID}
		if watched = append(watched, main); !slices.Contains(l.watched, main) {
			// Of a process that cannot be watched, the runtime tells.
			_ = pidwait.Notify(ctx, run.PID, execkill.InCgroupOf(run.ID), func() { l.worker.noteEnd(main) })
		}
	}
	l.watched = watched
}

func (w *Worker) noteEnd(main process) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = append(w.ended, main)
	w.rebuildReport(w.Report().Facts)
}

// hasUnseenExit reports whether a container of the version in force has ended, and the runtime still shows it as running. It needs w.mu.
func (w *Worker) hasUnseenExit(facts status.Facts) bool {
	w.ended = slices.DeleteFunc(w.ended, func(main process) bool {
		run := facts.Observed.Run(main.id)
		return run == nil || !run.Running() || run.PID != main.pid || facts.Applied != nil && facts.Applied.Container(run.Name) == nil
	})
	return len(w.ended) > 0
}
