package status

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
)

// findings sums up a pod's containers.
type findings struct {
	// notDone is like notReady, but lets a container pass that has succeeded,
	// and minds an init container that runs again beside ready ones.
	uninitialised, notReady, notDone Problem
}

func (b builder) containers(pod *corev1.PodStatus) findings {
	var found findings
	var completed Problem
	for _, member := range b.members {
		status, problem := b.container(member)
		if member.Role == podspec.Main {
			pod.ContainerStatuses = append(pod.ContainerStatuses, status)
		} else {
			pod.InitContainerStatuses = append(pod.InitContainerStatuses, status)
		}
		switch {
		case problem.Kind == Completed && member.Role == podspec.Main:
			completed = worse(completed, problem)
		case problem.Kind == Completed:
		case member.Role == podspec.Init:
			found.notDone = worse(found.notDone, problem)
		default:
			found.notDone, found.notReady = worse(found.notDone, problem), worse(found.notReady, problem)
		}
		if member.Role != podspec.Main && problem.Kind != Completed && !b.initialised() {
			found.uninitialised = worse(found.uninitialised, problem)
		}
	}
	if found.uninitialised.IsZero() {
		found.notReady = cmp.Or(found.notReady, completed)
	} else {
		found.notReady = found.notDone
	}
	return found
}

// initialised reports whether the main containers have been let start.
func (b builder) initialised() bool {
	live, waiting := b.Observed.LiveSandbox().ID, b.Applied == nil
	for _, member := range b.members {
		runs := b.Observed.RunsOf(member.Name)
		if member.Role == podspec.Main && len(runs) > 0 && (runs[0].Sandbox == live || b.finished(runs[0])) {
			return true
		}
		waiting = waiting || b.States[member.Name].WaitsFor != ""
	}
	return !waiting
}

func (b builder) phase(found findings) corev1.PodPhase {
	switch {
	case len(b.Observed.Runs) == 0 && !b.Expired:
		return corev1.PodPending
	case b.Observation == Unreachable:
		return corev1.PodUnknown
	}
	over, pending, failed := !b.Observed.AnyRunning(), !found.uninitialised.IsZero(), b.Expired
	for _, member := range b.members {
		switch runs := b.Observed.RunsOf(member.Name); {
		case member.Role != podspec.Main:
		case len(runs) == 0:
			over, pending, failed = over && b.States[member.Name].Stage == plan.Finished, true, true
		default:
			over, failed = over && b.finished(runs[0]), failed || runs[0].Failed()
		}
	}
	switch {
	case over && failed:
		return corev1.PodFailed
	case over:
		return corev1.PodSucceeded
	case pending:
		return corev1.PodPending
	}
	return corev1.PodRunning
}

// finished reports whether nothing will follow a container's latest run.
func (b builder) finished(latest plan.Run) bool {
	return !latest.Running() && (b.removed || b.Applied == nil || b.States[latest.Name].Stage == plan.Finished)
}
