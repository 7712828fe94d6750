// Package podview words a pod for the clients of both the agent and the registry.
package podview

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Redact is a pod as the read token sees it. Secrets turn up in env,
// commands, probes, annotations and messages, so it copies what is known to be
// safe, and a field that the API gains stays out.
func Redact(pod *corev1.Pod) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:              pod.Name,
			Namespace:         pod.Namespace,
			UID:               pod.UID,
			CreationTimestamp: pod.CreationTimestamp,
			DeletionTimestamp: pod.DeletionTimestamp,
		},
		Spec: corev1.PodSpec{
			InitContainers: mapList(pod.Spec.InitContainers, redactContainer),
			Containers:     append([]corev1.Container{}, mapList(pod.Spec.Containers, redactContainer)...),
			RestartPolicy:  pod.Spec.RestartPolicy,
			NodeName:       pod.Spec.NodeName,
		},
		Status: corev1.PodStatus{
			Phase:                 pod.Status.Phase,
			Reason:                pod.Status.Reason,
			Conditions:            mapList(pod.Status.Conditions, redactCondition),
			HostIP:                pod.Status.HostIP,
			HostIPs:               pod.Status.HostIPs,
			PodIP:                 pod.Status.PodIP,
			PodIPs:                pod.Status.PodIPs,
			StartTime:             pod.Status.StartTime,
			QOSClass:              pod.Status.QOSClass,
			InitContainerStatuses: mapList(pod.Status.InitContainerStatuses, redactStatus),
			ContainerStatuses:     mapList(pod.Status.ContainerStatuses, redactStatus),
		},
	}
}

func redactContainer(c corev1.Container) corev1.Container {
	return corev1.Container{Name: c.Name, Image: c.Image, RestartPolicy: c.RestartPolicy}
}

func redactCondition(c corev1.PodCondition) corev1.PodCondition {
	return corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, LastProbeTime: c.LastProbeTime, LastTransitionTime: c.LastTransitionTime}
}

func redactStatus(s corev1.ContainerStatus) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name:                 s.Name,
		State:                redactState(s.State),
		LastTerminationState: redactState(s.LastTerminationState),
		Ready:                s.Ready,
		Started:              s.Started,
		RestartCount:         s.RestartCount,
		Image:                s.Image,
		ImageID:              s.ImageID,
		ContainerID:          s.ContainerID,
	}
}

func redactState(state corev1.ContainerState) corev1.ContainerState {
	safe := corev1.ContainerState{Running: state.Running}
	if state.Waiting != nil {
		safe.Waiting = &corev1.ContainerStateWaiting{Reason: state.Waiting.Reason}
	}
	if ended := state.Terminated; ended != nil {
		safe.Terminated = &corev1.ContainerStateTerminated{
			ExitCode:    ended.ExitCode,
			Signal:      ended.Signal,
			Reason:      ended.Reason,
			StartedAt:   ended.StartedAt,
			FinishedAt:  ended.FinishedAt,
			ContainerID: ended.ContainerID,
		}
	}
	return safe
}

func mapList[T any](list []T, change func(T) T) []T {
	var changed []T
	for _, item := range list {
		changed = append(changed, change(item))
	}
	return changed
}
