package status

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
)

// findings sums up a pod's containers.
type findings struct {
	// notDone is like notReady, but lets a container pass that has succeeded,
	// and minds an init container that runs again beside ready ones.
	uninitialised, notReady, notDone Trouble
}

func (b builder) containers(pod *corev1.PodStatus) findings {
	var found findings
	var completed Trouble
	for _, member := range b.members {
		status, trouble := b.container(member)
		if member.Role == podspec.Main {
			pod.ContainerStatuses = append(pod.ContainerStatuses, status)
		} else {
			pod.InitContainerStatuses = append(pod.InitContainerStatuses, status)
		}
		switch {
		case trouble.Reason == reasonCompleted && member.Role == podspec.Main:
			completed = worse(completed, trouble)
		case trouble.Reason == reasonCompleted:
		case member.Role == podspec.Init:
			found.notDone = worse(found.notDone, trouble)
		default:
			found.notDone, found.notReady = worse(found.notDone, trouble), worse(found.notReady, trouble)
		}
		if member.Role != podspec.Main && trouble.Reason != reasonCompleted && !b.initialised() {
			found.uninitialised = worse(found.uninitialised, trouble)
		}
	}
	if found.uninitialised.Reason == "" {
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
		waiting = waiting || b.Outlooks[member.Name].WaitsFor != ""
	}
	return !waiting
}

func (b builder) phase(found findings) corev1.PodPhase {
	switch {
	case len(b.Observed.Runs) == 0 && !b.Expired:
		return corev1.PodPending
	case b.Blind.Failing:
		return corev1.PodUnknown
	}
	over, pending, failed := !b.Observed.AnyRunning(), found.uninitialised.Reason != "", b.Expired
	for _, member := range b.members {
		switch runs := b.Observed.RunsOf(member.Name); {
		case member.Role != podspec.Main:
		case len(runs) == 0:
			over, pending, failed = over && b.Outlooks[member.Name].Stage == plan.Finished, true, true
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
	return !latest.Running() && (b.removed || b.Applied == nil || b.Outlooks[latest.Name].Stage == plan.Finished)
}
