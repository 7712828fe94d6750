package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"podagent/internal/kinds/defaults"
	"podagent/internal/kinds/validate"
)

var Pod = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Pod"),
	Plural:           "pods",
	ShortNames:       []string{"po"},
	Columns:          "Name,Ready,Status,Restarts,Age,+IP,+Node,+Nominated Node,+Readiness Gates",
}, funcs[*corev1.Pod]{
	setDefaults: func(pod *corev1.Pod) { defaults.Pod(&pod.ObjectMeta, &pod.Spec) },
	check:       validate.Pod,
	cells:       podCells,
	fields:      podFields,
	parts:       func(pod *corev1.Pod) []string { return containerNames(&pod.Spec) },
})

func podFields(pod *corev1.Pod) fields.Set {
	return fields.Set{
		"spec.nodeName":            pod.Spec.NodeName,
		"spec.restartPolicy":       string(pod.Spec.RestartPolicy),
		"spec.schedulerName":       pod.Spec.SchedulerName,
		"spec.serviceAccountName":  pod.Spec.ServiceAccountName,
		"spec.hostNetwork":         strconv.FormatBool(pod.Spec.HostNetwork),
		"status.phase":             string(pod.Status.Phase),
		"status.podIP":             pod.Status.PodIP,
		"status.nominatedNodeName": pod.Status.NominatedNodeName,
	}
}

func podCells(pod *corev1.Pod) []string {
	// Sidecars count with the containers, as they run beside them.
	counted, total := slices.Clone(pod.Status.ContainerStatuses), len(pod.Spec.Containers)
	for _, status := range pod.Status.InitContainerStatuses {
		if isSidecar(pod, status) {
			counted, total = append(counted, status), total+1
		}
	}
	ready := 0
	for _, status := range counted {
		if status.Ready && status.State.Running != nil {
			ready++
		}
	}
	state := initState(pod)
	if state != "" && !podHas(pod, corev1.PodInitialized) {
		counted = pod.Status.InitContainerStatuses
	} else {
		state = mainState(pod)
	}
	if pod.DeletionTimestamp != nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		state = "Terminating"
	}
	return []string{
		pod.Name, fraction(ready, total), state, restartsOf(counted), ageOf(pod.CreationTimestamp),
		cmp.Or(pod.Status.PodIP, noValue), cmp.Or(pod.Spec.NodeName, noValue), noValue, gatesOf(pod),
	}
}

func isSidecar(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == status.Name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	})
}

func podHas(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

// initState tells of the first init container that holds the pod up, if one does.
func initState(pod *corev1.Pod) string {
	for i, status := range pod.Status.InitContainerStatuses {
		ended := status.State.Terminated
		if ended != nil && ended.ExitCode == 0 || isSidecar(pod, status) && status.Started != nil && *status.Started {
			continue
		}
		if why := whyNotRunning(status.State); why != "" && why != "PodInitializing" {
			return "Init:" + why
		}
		return "Init:" + fraction(i, len(pod.Spec.InitContainers))
	}
	return ""
}

// mainState tells of the first container that does not run. One that has
// completed does not hide others that run or have failed.
func mainState(pod *corev1.Pod) string {
	var first, failure string
	running := false
	for _, status := range pod.Status.ContainerStatuses {
		why := whyNotRunning(status.State)
		first = cmp.Or(first, why)
		running = running || status.Ready && status.State.Running != nil
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			failure = cmp.Or(failure, why)
		}
	}
	switch {
	case first != "Completed":
		return cmp.Or(first, pod.Status.Reason, string(pod.Status.Phase))
	case running && podHas(pod, corev1.PodReady):
		return string(corev1.PodRunning)
	case running:
		return cmp.Or(failure, "NotReady")
	}
	return cmp.Or(failure, first)
}

func whyNotRunning(state corev1.ContainerState) string {
	switch ended := state.Terminated; {
	case state.Waiting != nil:
		return state.Waiting.Reason
	case ended == nil:
		return ""
	case ended.Reason != "":
		return ended.Reason
	case ended.Signal != 0:
		return "Signal:" + decimal(ended.Signal)
	default:
		return "ExitCode:" + decimal(ended.ExitCode)
	}
}

func restartsOf(statuses []corev1.ContainerStatus) string {
	var (
		count int32
		last  metav1.Time
	)
	for _, status := range statuses {
		count += status.RestartCount
		if ended := status.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.After(last.Time) {
			last = ended.FinishedAt
		}
	}
	if count == 0 || last.IsZero() {
		return decimal(count)
	}
	return fmt.Sprintf("%d (%s ago)", count, ageOf(last))
}

func gatesOf(pod *corev1.Pod) string {
	if len(pod.Spec.ReadinessGates) == 0 {
		return noValue
	}
	open := 0
	for _, gate := range pod.Spec.ReadinessGates {
		if podHas(pod, gate.ConditionType) {
			open++
		}
	}
	return fraction(open, len(pod.Spec.ReadinessGates))
}
