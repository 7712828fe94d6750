package worker

import (
	"cmp"
	"context"
	"errors"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/status"
)

// start creates the new instance before it stops an old one, so that a
// container which the runtime refuses costs no downtime.
func (op *operation) start(ctx context.Context) status.Trouble {
	var trouble status.Trouble
	if op.created == "" {
		trouble = op.create(ctx)
	} else {
		trouble = op.complete()
	}
	if trouble.Failing {
		return trouble
	}
	if op.Kind == plan.Replace {
		if !op.askToStop(ctx) {
			return status.Trouble{}
		}
		if trouble := op.stop(ctx); trouble.Failing {
			return trouble
		}
	}
	if op.abandoned.Load() {
		return status.Trouble{}
	}
	if err := op.Runtime.StartContainer(ctx, op.created); err != nil {
		op.refused = !errors.Is(err, container.ErrUnavailable)
		return op.failed(reasonStart, err)
	}
	op.events.Normalf("Started", "started the container")
	return status.Trouble{}
}

func (op *operation) askToStop(ctx context.Context) bool {
	op.asks.Store(true)
	op.wake()
	select {
	case <-op.answered:
		return op.mayStop
	case <-ctx.Done():
		return false
	}
}

func (op *operation) resume(ctx context.Context) status.Trouble {
	resumer, can := op.Runtime.(container.Resumer)
	if !can {
		return failed(reasonResume, errors.New("it is paused: resume it with the runtime's own tools"))
	}
	if err := resumer.Resume(ctx, op.ID); err != nil {
		return failed(reasonResume, err)
	}
	op.events.Warningf("Resumed", "resumed %s, which somebody had paused; to stop a pod, remove it", cmp.Or(op.Name, "the sandbox"))
	return status.Trouble{}
}
