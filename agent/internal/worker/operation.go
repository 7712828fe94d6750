package worker

import (
	"context"
	"sync/atomic"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
)

// Reasons why a step failed.
const (
	reasonSandbox   = "CreatePodSandboxError"
	reasonPortTaken = "HostPortUnavailable"
	reasonMount     = "FailedMount"
	reasonConfig    = "CreateContainerConfigError"
	reasonCreate    = "CreateContainerError"
	reasonStart     = "RunContainerError"
	reasonStop      = "KillContainerError"
	reasonResume    = "ResumeError"
	reasonRemove    = "RemoveError"
)

// operation carries out one action, on a goroutine of its own.
type operation struct {
	plan.Action
	pod
	identity container.PodIdentity
	// version is nil when a pod of unknown spec is removed. Its Images belong
	// to the loop, hence imageID.
	version *podspec.Version
	imageID string
	old     plan.Run
	live    container.SandboxStatus
	// graceUsed is the part of the grace period that other containers have taken.
	graceUsed time.Duration
	retry     bool
	// leaving is set when the whole pod is being removed.
	leaving bool
	// rehearsal marks the creation of a container whose version is not in force yet.
	rehearsal bool
	// replacesSandbox is set when the agent has stopped the pod's last sandbox while it ran.
	replacesSandbox bool

	// abandoned is set while what it would start is no longer wanted.
	abandoned atomic.Bool
	// withdrawn is raised when the sandbox that it would start is no longer wanted.
	withdrawn chan struct{}
	// stopping is set once it has begun to stop the old run.
	stopping atomic.Bool
	// joinable is the sandbox that it is starting, once that takes containers.
	joinable atomic.Pointer[container.SandboxStatus]
	// asks is set when a replacement is ready to stop the old run. The loop
	// stores the cause, sets mayStop, and closes answered.
	asks     atomic.Bool
	answered chan struct{}
	mayStop  bool

	// joined lists the containers that the loop has begun to create in that sandbox.
	joined []string

	// The loop reads the rest once done is set.
	done      atomic.Bool
	trouble   status.Trouble
	created   container.ID
	imageGone bool
	// serviceEnv is the part of the created container's variables that tells of Services.
	serviceEnv []container.EnvVar
	// refused is set if the runtime said no to the start, so that the next try gets a new container.
	refused bool
}

func failed(reason string, err error) status.Trouble {
	if err == nil {
		return status.Trouble{}
	}
	return status.Trouble{Reason: reason, Message: err.Error(), Failing: true}
}

// touched lists what the operation may have changed.
func (op *operation) touched() []container.ID {
	var ids []container.ID
	for _, id := range []container.ID{op.ID, op.created} {
		if id != "" {
			ids = append(ids, id)
		}
	}
	if op.trouble.Reason != "" && op.Sandbox != "" {
		ids = append(ids, op.Sandbox)
	}
	return ids
}

func (op *operation) run(ctx context.Context) status.Trouble {
	switch op.Kind {
	case plan.RunSandbox:
		return op.runSandbox(ctx)
	case plan.KillSandbox:
		if op.live.ID == op.ID && op.live.Hindrance == container.Disconnected {
			op.events.Warningf(string(plan.CauseNetworkLost), "stopping the sandbox because %s", plan.CauseNetworkLost.Describe())
		}
		return failed(reasonStop, op.Runtime.KillPod(ctx, op.ID))
	case plan.RemoveSandbox:
		return failed(reasonRemove, op.Runtime.RemovePod(ctx, op.ID))
	case plan.Create:
		// If this fails, the start tries again and says why.
		_ = op.create(ctx)
		return status.Trouble{}
	case plan.Start, plan.Replace:
		return op.start(ctx)
	case plan.Stop:
		return op.stop(ctx)
	case plan.Resume:
		return op.resume(ctx)
	case plan.Remove:
		return failed(reasonRemove, op.Runtime.RemoveContainer(ctx, op.ID))
	}
	panic("unknown action " + op.Kind)
}
