package podview

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ContainerInfo is the 2014 shape of a container's status. It has no message,
// so the read token may see all of it.
type ContainerInfo struct {
	State        containerState `json:"state"`
	RestartCount int32          `json:"restartCount"`
	PodIP        string         `json:"podIP,omitempty"`
	Image        string         `json:"image"`
}

type containerState struct {
	Waiting     *waitingState     `json:"waiting,omitempty"`
	Running     *runningState     `json:"running,omitempty"`
	Termination *terminationState `json:"termination,omitempty"`
}

type waitingState struct {
	Reason string `json:"reason"`
}

type runningState struct {
	StartedAt time.Time `json:"startedAt,omitzero"`
}

type terminationState struct {
	ExitCode   int32     `json:"exitCode"`
	Signal     int32     `json:"signal"`
	Reason     string    `json:"reason"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// Info describes a pod's containers, by name.
func Info(status *corev1.PodStatus) map[string]*ContainerInfo {
	info := map[string]*ContainerInfo{}
	for _, list := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range list {
			info[list[i].Name] = Describe(&list[i])
		}
	}
	return info
}

// Describe is Info for one container.
func Describe(status *corev1.ContainerStatus) *ContainerInfo {
	info := &ContainerInfo{RestartCount: status.RestartCount, Image: status.Image}
	switch state := status.State; {
	case state.Running != nil:
		info.State.Running = &runningState{StartedAt: wholeSeconds(state.Running.StartedAt)}
	case state.Terminated != nil:
		info.State.Termination = &terminationState{
			ExitCode:   state.Terminated.ExitCode,
			Signal:     state.Terminated.Signal,
			Reason:     state.Terminated.Reason,
			StartedAt:  wholeSeconds(state.Terminated.StartedAt),
			FinishedAt: wholeSeconds(state.Terminated.FinishedAt),
		}
	case state.Waiting != nil:
		info.State.Waiting = &waitingState{Reason: state.Waiting.Reason}
	default:
		info.State.Waiting = &waitingState{}
	}
	return info
}

// wholeSeconds matches the times in /pods.
func wholeSeconds(t metav1.Time) time.Time { return t.UTC().Truncate(time.Second) }

// IsReady reports whether the pod's Ready condition is true.
func IsReady(status *corev1.PodStatus) bool {
	return slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
