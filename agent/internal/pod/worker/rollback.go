package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/reason"
)

// startTries is how often in a row a start must be refused before the version is blamed.
const startTries = 3

// trial is what a pod keeps so that an edit which cannot be started can be undone.
type trial struct {
	// untried is set until the version in force has started, and fallback is then the last that did, if any.
	untried  bool
	fallback *podspec.Version
	// skipped was replaced before it had started, but a start of it may have been under way.
	skipped  *podspec.Version
	rollback plan.Rollback
}

// startFailure says why the version in force cannot be started; zero unless that has gone on for startTries.
func (l *loop) startFailure() status.Problem {
	version := l.versions.applied
	if version == nil {
		return status.Problem{}
	}
	if problem := l.operations.refusal("", version); problem.Failing {
		return problem
	}
	for _, member := range version.Members {
		problem := l.operations.refusal(member.Name, version)
		run, current := l.observed.LatestOf(version, member.Name)
		// The same container may have failed only for the sandbox of another version.
		current = current && l.observed.Sandbox(run.Sandbox).Hash == version.SandboxHash()
		if current && !run.Executed() && (run.Crashes+1 >= startTries || l.plan.States[member.Name].Stage == plan.Finished) {
			problem = status.Problem{Reason: reason.RunContainerError, Message: l.secrets.Redact(run.Message), Failing: true}
		}
		if problem.Failing {
			problem.Message = "container " + member.Name + ": " + problem.Message
			return problem
		}
	}
	return status.Problem{}
}

// checkTrial ends the trial of the version in force once it has started, or cannot.
func (v *versions) checkTrial(ctx context.Context, observed plan.Observed, failure status.Problem) {
	if v.applied == nil || !v.untried && !v.hasRolledBack() {
		return
	}
	started := observed.Started(v.applied)
	v.rollback.Reconsider(failure.Failing, started)
	if v.skipped != nil && v.fallback != nil && observed.Started(v.skipped) && !v.replacesFinished(v.skipped, observed) {
		v.fallback, v.skipped = v.skipped, nil
	}
	if v.untried = v.untried && !started; !v.untried || v.mayHaveMigrated(observed) {
		v.fallback, v.skipped = nil, nil
	}
	if v.fallback == nil || v.target == nil {
		return
	}
	for _, spec := range unpinned(v.applied) {
		if lost := v.imageProblem(v.applied, spec); lost.Failing {
			failure = cmp.Or(failure, lost)
		}
	}
	if failure.Failing {
		v.rollBack(ctx, observed, failure)
	}
}

// mayHaveMigrated reports whether new code has had the pod's data, which the old code may no longer read.
func (v *versions) mayHaveMigrated(observed plan.Observed) bool {
	if v.fallback == nil {
		return false
	}
	_, hadData := observed.NewCode(v.applied.Pod, v.fallback.Images)
	return hadData
}

func (v *versions) rollBack(ctx context.Context, observed plan.Observed, failure status.Problem) {
	failedVersion := v.applied
	v.applied, v.trial, v.accepted = v.fallback.WithRestart(failedVersion.Restart), trial{}, map[string]bool{}
	v.events.Warningf(reason.RolledBack, "going back to the last version that ran, as the new one could not be started: %s", failure.Message)
	// What a check can tell is waited for, as if it had been found beforehand. But only
	// once, since the old version may hide it from the check, as with a port on another address.
	if failedVersion == v.target && failedVersion != v.retried &&
		(failure.Kind == status.PortTaken || len(unpinned(v.target)) > 0 || v.precheck(ctx, observed.LiveSandbox()).Failing) {
		v.retried = failedVersion
		return
	}
	v.rollback = plan.Rollback{From: attemptOf(failedVersion), Message: failure.Message, Retry: plan.RetryIfBothFail}
}

// attemptOf changes with anything that deserves another try.
func attemptOf(version *podspec.Version) string { return version.Digest() + " " + version.Restart }

func (t trial) hasRolledBack() bool { return t.rollback.From != "" }

// rolledBack says why the target is not tried again; zero if it may be.
func (v *versions) rolledBack() status.Problem {
	if !v.hasRolledBack() || v.rollback.From != attemptOf(v.target) {
		v.rollback = plan.Rollback{}
		return status.Problem{}
	}
	return status.Problem{
		Reason:  reason.RolledBack,
		Message: "the last version that ran is back until the next edit or restart, as the new one could not be started: " + v.rollback.Message,
		Failing: true,
	}
}

// swap puts the target in force, on trial unless it replaces nothing.
func (v *versions) swap(observed plan.Observed) {
	old := v.applied
	v.applied = v.target
	switch {
	case old == nil:
		v.untried = true
	case old.SameContainers(v.target) && old.SandboxHash() == v.target.SandboxHash() && maps.Equal(old.Images, v.target.Images):
	case v.replacesFinished(old, observed):
		// Going back would do that work again.
		v.trial = trial{untried: true}
	case !v.untried && (len(observed.Runs) > 0 || len(old.Members) == 0):
		v.trial = trial{untried: true, fallback: old}
	default:
		v.untried, v.skipped = true, old
	}
}

// replacesFinished reports whether version has ended, or the target changes a container of it that has.
func (v *versions) replacesFinished(version *podspec.Version, observed plan.Observed) bool {
	if version.Pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && version.Pod.Spec.ActiveDeadlineSeconds == nil {
		return false
	}
	states := plan.Decide(v.Policy, plan.Desired{Version: version}, observed, time.Now()).States
	return slices.ContainsFunc(version.Members, func(member podspec.Member) bool {
		run, current := observed.LatestOf(version, member.Name)
		_, kept := observed.LatestOf(v.target, member.Name)
		return member.Role == podspec.Main && states[member.Name].Stage == plan.Finished && current && run.Executed() && (!kept || plan.AllFinished(states))
	})
}

// heldPorts returns the host ports of the version in force, with those that going back would need.
func (l *loop) heldPorts() []container.PortMapping {
	held := podspec.HostPorts(l.versions.applied.Pod)
	// Pods that trade ports would wait for each other.
	if fallback := l.versions.fallback; fallback != nil && l.operations.problems()[""].Kind != status.PortTaken {
		for _, port := range podspec.HostPorts(fallback.Pod) {
			if !slices.Contains(held, port) && slices.Contains(l.Ports.Claimed(l.identity.UID), port) {
				held = append(held, port)
			}
		}
	}
	return held
}
