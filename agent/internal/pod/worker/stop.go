package worker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/probe"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/reason"
)

// shortestGrace is left to a container whose time went to its preStop hook or to others.
const shortestGrace = 2 * time.Second

// longestDrain bounds the wait for connections that a client keeps open.
const longestDrain = 10 * time.Second

// longestEditDrain is time for the rules to change and little more, since a pod
// that is edited in place may be the only one that serves.
const longestEditDrain = 250 * time.Millisecond

// graceOverride is the grace period that a removal asks for in place of the pod's own. It is never changed.
type graceOverride struct {
	// seconds is nil if none was asked for.
	seconds *int64
	// outdated ends once another override has taken its place.
	outdated context.Context
	outdate  context.CancelFunc
}

func newGraceOverride(seconds *int64) *graceOverride {
	outdated, outdate := context.WithCancel(context.Background())
	return &graceOverride{seconds, outdated, outdate}
}

// stop is broken off when another grace period is asked for, and then goes on with that, and runs no hook twice.
func (op *operation) stop(ctx context.Context) status.Problem {
	op.events.Normalf(reason.Killing, "stopping the container because %s", op.why())
	for stop := op.stopWithin; ; stop = op.kill {
		override := op.graceOverride.Load()
		attempt, cancel := context.WithCancel(ctx)
		release := context.AfterFunc(override.outdated, cancel)
		problem := stop(attempt, op.grace(override))
		undisturbed := release()
		cancel()
		if undisturbed || problem.IsZero() {
			return problem
		}
	}
}

func (op *operation) kill(ctx context.Context, grace time.Duration) status.Problem {
	return failedAs(status.Inconclusive, reason.KillContainerError, op.Runtime.KillContainer(ctx, op.ID, grace))
}

func (op *operation) stopWithin(ctx context.Context, grace time.Duration) status.Problem {
	grace = remaining(grace, op.graceUsed)
	if op.purpose == forRemoval || !op.Cause.Fault() {
		began, limit := time.Now(), longestEditDrain
		if op.purpose == forRemoval {
			limit = longestDrain
		}
		op.Network.Drain(ctx, op.identity.UID, min(grace, limit))
		grace = remaining(grace, time.Since(began))
	}
	grace, err := runPreStop(ctx, op.probeTarget(op.version, op.ID, op.live.IP), op.old.Spec, grace)
	if err != nil && ctx.Err() == nil {
		op.events.Warningf(reason.FailedPreStopHook, "preStop hook failed: %v", err)
	}
	return op.kill(ctx, grace)
}

func preStopOf(spec *corev1.Container) *corev1.LifecycleHandler {
	if spec == nil || spec.Lifecycle == nil {
		return nil
	}
	return spec.Lifecycle.PreStop
}

// runPreStop runs the hook, if spec has one, and returns what is left of the grace period.
func runPreStop(ctx context.Context, target *probe.Target, spec *corev1.Container, grace time.Duration) (time.Duration, error) {
	if preStopOf(spec) == nil || grace <= 0 {
		return grace, nil
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	err := target.RunHook(ctx, spec.Lifecycle.PreStop, spec)
	return remaining(grace, time.Since(began)), err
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

func (op *operation) grace(override *graceOverride) time.Duration {
	if override.seconds != nil {
		return podspec.Seconds(*override.seconds)
	}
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
