package worker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
)

// shortestGrace is left to a container whose time went to its preStop hook or to others.
const shortestGrace = 2 * time.Second

// longestDrain bounds the wait for connections that a client keeps open.
const longestDrain = 10 * time.Second

// longestEditDrain is time for the rules to change and little more, since a pod
// that is edited in place may be the only one that serves.
const longestEditDrain = 250 * time.Millisecond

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
