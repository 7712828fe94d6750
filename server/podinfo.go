package server

import (
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/container"
)

// containerInfo is the 2014 shape of a container's status. It has no message,
// so the read token may see all of it.
type containerInfo struct {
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

func (a *api) podInfo(c *call) error {
	name := c.query.text("podID")
	if name == "" {
		return statusErrorf(http.StatusBadRequest, "podID is missing: call /podInfo?podID=NAME")
	}
	pod, err := a.findPod(c, podRef{name: name, uid: c.query.text("UUID")})
	if err != nil {
		return err
	}
	status := &pod.Object.Status
	info := make(map[string]*containerInfo, len(status.ContainerStatuses)+1)
	info[container.SandboxName] = describeContainer(&pod.Sandbox)
	for _, list := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range list {
			info[list[i].Name] = describeContainer(&list[i])
		}
	}
	info[container.SandboxName].PodIP = status.PodIP
	return c.reply.sendJSON(http.StatusOK, info)
}

func describeContainer(status *corev1.ContainerStatus) *containerInfo {
	info := &containerInfo{RestartCount: status.RestartCount, Image: status.Image}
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
