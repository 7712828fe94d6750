package worker

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/ports"
	"podagent/agent/internal/probe"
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
	reasonRemove    = "RemoveError"
)

const (
	postStartTimeout = 10 * time.Minute
	// shortestGrace is left to a container whose preStop hook used up its time.
	shortestGrace = 2 * time.Second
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
	podIP   string
	retry   bool

	cancelHook context.CancelFunc
	abandoned  atomic.Bool

	// The loop reads the rest once done is set.
	done       atomic.Bool
	trouble    status.Trouble
	created    container.ID
	stopped    bool
	hookFailed bool
	imageGone  bool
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

func (op *operation) run(ctx, hookCtx context.Context) status.Trouble {
	switch op.Kind {
	case plan.RunSandbox:
		return op.runSandbox(ctx)
	case plan.KillSandbox:
		return failed(reasonStop, op.Runtime.KillPod(ctx, op.ID))
	case plan.RemoveSandbox:
		return failed(reasonRemove, op.Runtime.RemovePod(ctx, op.ID))
	case plan.Start, plan.Replace:
		return op.start(ctx, hookCtx)
	case plan.Stop:
		return op.stop(ctx)
	case plan.Remove:
		return failed(reasonRemove, op.Runtime.RemoveContainer(ctx, op.ID))
	}
	panic("unknown action " + op.Kind)
}

func (op *operation) runSandbox(ctx context.Context) status.Trouble {
	config := container.SandboxConfig{Pod: op.identity, Meta: op.Meta, Hostname: podspec.Hostname(op.version.Pod), Ports: podspec.HostPorts(op.version.Pod)}
	clash := func() status.Trouble {
		if err := op.Ports.Check(ctx, op.identity.UID, config.Ports); errors.Is(err, ports.ErrTaken) {
			return failed(reasonPortTaken, err)
		}
		return status.Trouble{}
	}
	// Asking costs a first try time, but spares the runtime retries that must fail.
	if op.retry {
		if trouble := clash(); trouble.Failing {
			return trouble
		}
	}
	var err error
	if op.created, err = op.Runtime.RunPod(ctx, config); err != nil {
		return cmp.Or(clash(), failed(reasonSandbox, err))
	}
	return status.Trouble{}
}

// start creates the new instance before it stops an old one, so that a
// container which the runtime refuses costs no downtime.
func (op *operation) start(ctx, hookCtx context.Context) status.Trouble {
	if trouble := op.create(ctx); trouble.Failing {
		return trouble
	}
	if op.Kind == plan.Replace {
		if trouble := op.stop(ctx); trouble.Failing {
			return trouble
		}
	}
	if op.abandoned.Load() {
		return status.Trouble{}
	}
	if err := op.Runtime.StartContainer(ctx, op.created); err != nil {
		return failed(reasonStart, err)
	}
	op.events.Normalf("Started", "started the container")

	spec := op.version.Container(op.Name)
	if spec.Lifecycle == nil || spec.Lifecycle.PostStart == nil {
		return status.Trouble{}
	}
	bounded, cancel := context.WithTimeout(hookCtx, postStartTimeout)
	defer cancel()
	err := op.target(op.created).RunHook(bounded, probe.Hook(spec.Lifecycle.PostStart, spec))
	// A container that has exited by itself is judged by its exit code.
	if err != nil && hookCtx.Err() == nil && !errors.Is(err, container.ErrNotRunning) {
		op.hookFailed = true
		op.events.Warningf("FailedPostStartHook", "postStart hook failed: %v", err)
	}
	return status.Trouble{}
}

func (op *operation) create(ctx context.Context) status.Trouble {
	spec := op.version.Container(op.Name)
	config := podspec.Config(spec)
	config.Pod, config.Meta, config.ImageID = op.identity, op.Meta, op.imageID
	if config.Privileged && !op.AllowPrivileged {
		return failed(reasonConfig, errors.New("the container is privileged: start the agent with -allow_privileged"))
	}
	var err error
	if config.Mounts, err = op.dir.Mounts(op.version.Pod, spec, op.podIP); err != nil {
		return failed(reasonMount, err)
	}
	op.created, err = op.Runtime.CreateContainer(ctx, op.Sandbox, config)
	if errors.Is(err, container.ErrNotFound) {
		_, imageErr := op.Runtime.ImageStatus(ctx, op.imageID)
		op.imageGone = errors.Is(imageErr, container.ErrNotFound)
	}
	return failed(reasonCreate, err)
}

func (op *operation) stop(ctx context.Context) status.Trouble {
	op.events.Normalf("Killing", "stopping the container because %s", op.Cause.Describe())
	grace := op.grace()
	if op.old.PreStop != nil && grace > 0 {
		began := time.Now()
		bounded, cancel := context.WithTimeout(ctx, grace)
		err := op.target(op.ID).RunHook(bounded, op.old.PreStop)
		cancel()
		if err != nil && ctx.Err() == nil {
			op.events.Warningf("FailedPreStopHook", "preStop hook failed: %v", err)
		}
		grace = max(grace-time.Since(began), min(grace, shortestGrace))
	}
	err := op.Runtime.KillContainer(ctx, op.ID, grace)
	op.stopped = err == nil
	return failed(reasonStop, err)
}

func (op *operation) grace() time.Duration {
	if op.version == nil {
		return op.old.Grace
	}
	if spec := op.version.Container(op.Name); op.Cause == plan.CauseUnhealthy && spec != nil {
		if liveness := spec.LivenessProbe; liveness != nil && liveness.TerminationGracePeriodSeconds != nil {
			return podspec.Seconds(*liveness.TerminationGracePeriodSeconds)
		}
	}
	return op.version.Grace()
}

func (op *operation) target(id container.ID) probe.Target {
	return probe.Target{Runtime: op.Runtime, ID: id, IP: op.podIP}
}
