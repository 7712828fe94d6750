package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/ports"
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

// shortestGrace is left to a container whose time went to its preStop hook or to others.
const shortestGrace = 2 * time.Second

// longestDrain bounds the wait for connections that a client keeps open.
const longestDrain = 10 * time.Second

// longestEditDrain is time for the rules to change and little more, since a pod
// that is edited in place may be the only one that serves.
const longestEditDrain = 250 * time.Millisecond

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

	// abandoned is set while what it would start is no longer wanted.
	abandoned atomic.Bool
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

func (op *operation) runSandbox(ctx context.Context) status.Trouble {
	config := podspec.Sandbox(op.version.Pod)
	config.Pod, config.Meta = op.identity, op.Meta
	clash := func() status.Trouble {
		if err := op.Ports.Check(ctx, op.identity.UID, config.Ports); errors.Is(err, ports.ErrTaken) {
			return failed(reasonPortTaken, err)
		}
		return status.Trouble{}
	}
	if err := op.Ports.Claim(op.identity, config.Ports); err != nil {
		return failed(reasonPortTaken, err)
	}
	// Asking costs a first try time, but spares the runtime retries that must fail.
	// On the host's network the runtime would not notice a clash at all.
	if op.retry || config.Namespaces.HostNetwork {
		if trouble := clash(); trouble.Failing {
			return trouble
		}
	}
	// A sandbox that keeps failing would cost a container each time.
	if !op.retry {
		config.Joinable = func(sandbox container.SandboxStatus) {
			sandbox.Meta = op.Meta
			op.joinable.Store(&sandbox)
			op.wake()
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

func (op *operation) stop(ctx context.Context) status.Trouble {
	op.stopping.Store(true)
	op.wake()
	op.events.Normalf("Killing", "stopping the container because %s", op.why())
	return op.askedGrace.during(ctx, op.grace(), op.stopWithin, func(ctx context.Context, grace time.Duration) status.Trouble {
		return failed(reasonStop, op.Runtime.KillContainer(ctx, op.ID, grace))
	})
}

func (op *operation) stopWithin(ctx context.Context, grace time.Duration) status.Trouble {
	grace = remaining(grace, op.graceUsed)
	if op.leaving || !op.Cause.Fault() {
		began, limit := time.Now(), longestEditDrain
		if op.leaving {
			limit = longestDrain
		}
		op.Services.Drain(ctx, op.identity.UID, min(grace, limit))
		grace = remaining(grace, time.Since(began))
	}
	if spec := op.old.Spec; spec != nil && spec.Lifecycle != nil && spec.Lifecycle.PreStop != nil && grace > 0 {
		began := time.Now()
		bounded, cancel := context.WithTimeout(ctx, grace)
		err := op.probeTarget(op.version, op.ID, op.live.IP).RunHook(bounded, spec.Lifecycle.PreStop, spec)
		cancel()
		if err != nil && ctx.Err() == nil {
			op.events.Warningf("FailedPreStopHook", "preStop hook failed: %v", err)
		}
		grace = remaining(grace, time.Since(began))
	}
	return failed(reasonStop, op.Runtime.KillContainer(ctx, op.ID, grace))
}

// why names the config, if that is all that changed.
func (op *operation) why() string {
	if op.Cause != plan.CauseEdited || op.old.SpecHash != op.version.SpecHash(op.Name) {
		return op.Cause.Describe()
	}
	var changed []string
	for _, data := range op.version.Config.All() {
		if !slices.Contains(op.old.Config, data.Digest) {
			changed = append(changed, data.Key().String())
		}
	}
	return cmp.Or(strings.Join(changed, " or "), "something that it reads") + " changed"
}

func (op *operation) grace() time.Duration {
	if op.version == nil {
		return op.old.Grace
	}
	if spec := op.old.Spec; spec != nil {
		failedProbe := map[plan.Cause]*corev1.Probe{plan.CauseUnhealthy: spec.LivenessProbe, plan.CauseStartupFailed: spec.StartupProbe}[op.Cause]
		if failedProbe != nil && failedProbe.TerminationGracePeriodSeconds != nil {
			return podspec.Seconds(*failedProbe.TerminationGracePeriodSeconds)
		}
	}
	return op.version.Grace()
}

func remaining(grace, used time.Duration) time.Duration {
	return max(grace-used, min(grace, shortestGrace))
}
