package worker

import (
	"context"
	"slices"
	"time"

	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
)

// act begins the actions that can begin, and returns when a failed one is due again.
func (l *loop) act(ctx context.Context, declared podspec.Declaration, removed bool, actions []plan.Action) time.Time {
	l.operations.supersede(l.versions.applied, removed)
	if declared.Unconfirmed && !removed {
		// What runs may be newer than what could be stored.
		actions = slices.DeleteFunc(slices.Clone(actions), func(action plan.Action) bool { return action.Cause != "" && !action.Cause.Fault() })
	}
	due, retryAt := l.operations.due(actions, l.versions.applied)

	// An exit code cannot tell a stopped container from a finished one, so the
	// cause is on the disk before the signal is sent.
	asking := l.operations.asking()
	stops := len(asking) > 0
	for _, op := range asking {
		if op.mayStop = !op.abandoned.Load(); op.mayStop {
			l.verdicts[op.ID] = op.Cause
		}
	}
	for _, action := range due {
		if action.Kind == plan.Stop {
			l.verdicts[action.ID], stops = action.Cause, true
		} else if (action.Kind == plan.KillSandbox || action.Kind == plan.Remove) && l.observed.Doomable(action.ID) {
			l.observed.Doom(action.ID)
			stops = true
		}
	}
	if stops {
		l.annotate()
		if !removed {
			l.memory.save(declared, l.versions.applied, l.observed)
		}
	}
	for _, op := range asking {
		close(op.answered)
	}
	for _, action := range due {
		l.operations.begin(ctx, action, declared.PodIdentity, l.versions.applied, l.observed, l.observed.LiveSandbox(), removed)
	}
	if !removed {
		l.operations.createAhead(ctx, declared.PodIdentity, l.versions.applied, l.observed)
	}
	return retryAt
}

// collect takes in the operations that have ended.
func (l *loop) collect(declared podspec.Declaration) {
	for _, op := range l.operations.collect() {
		l.Cache.Invalidate(declared.UID, op.touched()...)
		if op.Kind == plan.Create {
			l.spares.add(op)
		}
		if op.refused {
			l.observed.Doom(op.created)
		}
		if op.imageGone {
			l.versions.unpin(op.imageID)
		}
	}
}
