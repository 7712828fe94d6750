package critools

import (
	"cmp"
	"encoding/json"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/labels"
)

// exitCannotStart is given to a failed start that has no code.
const exitCannotStart = 128

// details is from a verbose status. CRI does not define those: containerd tells
// all of this, and other runtimes some of it.
type details struct {
	PID    int
	Image  string
	Config *struct {
		Stdin, TTY   bool
		PortMappings []*runtimeapi.PortMapping `json:"port_mappings"`
	}
}

func detailsOf(info map[string]string) (more details) {
	// What does not fit is left empty.
	_ = json.Unmarshal([]byte(info["info"]), &more)
	return more
}

func containerState(state runtimeapi.ContainerState) container.State {
	switch state {
	case runtimeapi.ContainerState_CONTAINER_CREATED:
		return container.StateCreated
	case runtimeapi.ContainerState_CONTAINER_EXITED:
		return container.StateExited
	default:
		// One that the runtime has lost track of may well run, and must not be doubled.
		return container.StateRunning
	}
}

func sandboxState(state runtimeapi.PodSandboxState) container.State {
	if state == runtimeapi.PodSandboxState_SANDBOX_READY {
		return container.StateRunning
	}
	return container.StateExited
}

func timeOf(nanoseconds int64) time.Time {
	if nanoseconds <= 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds).UTC()
}

func sandboxStatusOf(found *runtimeapi.PodSandboxStatus, who labels.Identity, pid int) container.SandboxStatus {
	created := timeOf(found.GetCreatedAt())
	status := container.SandboxStatus{
		ID: container.ID(found.GetId()), Meta: who.Meta, State: sandboxState(found.GetState()), CreatedAt: created, StartedAt: created,
	}
	if status.State == container.StateRunning {
		status.PID = pid
		if !onHostNetwork(found) {
			status.IP = found.GetNetwork().GetIp()
		}
	}
	return status
}

func onHostNetwork(sandbox marked) bool { return sandbox.GetAnnotations()[noteHostNetwork] == "true" }

func statusOf(found *runtimeapi.ContainerStatus, who labels.Identity, pid int) container.Status {
	status := container.Status{
		ID:      container.ID(found.GetId()),
		Sandbox: who.Sandbox,
		Meta:    who.Meta,
		State:   containerState(found.GetState()),
		// The runtime's own answer may be a digest in a registry.
		ImageID:   found.GetAnnotations()[noteImageID],
		CreatedAt: timeOf(found.GetCreatedAt()),
		StartedAt: timeOf(found.GetStartedAt()),
	}
	if status.State == container.StateRunning {
		status.PID = pid
	}
	if status.State != container.StateExited {
		return status
	}
	status.ExitCode, status.Message = found.GetExitCode(), found.GetMessage()
	status.FinishedAt = cmp.Or(timeOf(found.GetFinishedAt()), status.StartedAt, status.CreatedAt)
	// containerd notes a start once it is over, and a short run may have ended by then.
	if status.FinishedAt.Before(status.StartedAt) {
		status.FinishedAt = status.StartedAt
	}
	switch {
	case status.StartedAt.IsZero():
		status.Reason, status.ExitCode = container.ReasonStartError, cmp.Or(status.ExitCode, exitCannotStart)
	case status.ExitCode == 0:
		status.Reason = container.ReasonCompleted
	case found.GetReason() == container.ReasonOOMKilled:
		status.Reason = container.ReasonOOMKilled
	default:
		status.Reason = container.ReasonError
	}
	return status
}
