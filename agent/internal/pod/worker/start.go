package worker

import (
	"cmp"
	"context"
	"errors"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/reason"
)

// start creates the new instance before it stops an old one, so that a
// container which the runtime refuses costs no downtime.
func (op *operation) start(ctx context.Context) status.Problem {
	if err := op.Network.AwaitConnected(ctx, op.Sandbox); err != nil {
		return failed(reason.CreatePodSandboxError, err)
	}
	var problem status.Problem
	if op.created == "" {
		problem = op.create(ctx)
	} else {
		// It was created before the pod had an address, or while another version was in force.
		problem = op.prepareFiles(ctx, &container.Config{}, op.facts(op.live))
	}
	if problem.Failing {
		return problem
	}
	if op.Kind == plan.Replace {
		if !op.awaitApproval(ctx) {
			return status.Problem{}
		}
		if problem := op.stop(ctx); problem.Failing {
			return problem
		}
	}
	if problem := op.seedVolumes(ctx); problem.Failing {
		return problem
	}
	if op.superseded.Load() {
		return status.Problem{}
	}
	if err := op.Runtime.StartContainer(ctx, op.created); err != nil {
		if !errors.Is(err, container.ErrUnavailable) {
			op.remedy = discardContainer
		}
		return op.failed(reason.RunContainerError, err)
	}
	op.warnOfMissingModules()
	op.events.Normalf(reason.Started, "started the container")
	return status.Problem{}
}

func (op *operation) awaitApproval(ctx context.Context) bool {
	op.phase.Store(awaitingApproval)
	op.wake()
	select {
	case approved := <-op.approval:
		return approved
	case <-ctx.Done():
		return false
	}
}

func (op *operation) resume(ctx context.Context) status.Problem {
	resumer, can := op.Runtime.(container.Resumer)
	if !can {
		return failed(reason.ResumeError, errors.New("it is paused: resume it with the runtime's own tools"))
	}
	if err := resumer.Resume(ctx, op.ID); err != nil {
		return failed(reason.ResumeError, err)
	}
	op.events.Warningf(reason.Resumed, "resumed %s, which somebody had paused; to stop a pod, remove it", cmp.Or(op.Name, "the sandbox"))
	return status.Problem{}
}
