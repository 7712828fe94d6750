package critools

import (
	"encoding/json"
	"net/netip"
	"path"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/anonvolumes"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
)

// details is from a verbose status. CRI does not define those: containerd tells
// all of this, and other runtimes some of it.
type details struct {
	PID    int
	Image  string
	Config *struct {
		Stdin, TTY   bool
		PortMappings []*runtimeapi.PortMapping `json:"port_mappings"`
	}
	RuntimeSpec struct {
		OCIVersion string
		Mounts     []struct{ Source, Destination string }
		Linux      struct {
			MountLabel string
			Namespaces []struct{ Type, Path string }
		}
	}
	CNIResult struct {
		Interfaces map[string]struct{ IPConfigs []struct{ IP string } }
	}
	ImageSpec struct {
		Config struct{ Volumes map[string]struct{} }
	}
	// processless is for a sandbox that is only namespaces, as CRI-O's are unless the pod shares its processes.
	processless bool
}

// networkNamespace is the path of the file that keeps that of a processless sandbox alive.
func (d details) networkNamespace() string {
	for _, namespace := range d.RuntimeSpec.Linux.Namespaces {
		if namespace.Type == "network" && d.processless {
			return namespace.Path
		}
	}
	return ""
}

// addresses are those that CNI gave a sandbox. containerd remembers them after a reboot.
func (d details) addresses() (all []netip.Addr) {
	for _, config := range d.CNIResult.Interfaces["eth0"].IPConfigs {
		if address, err := netip.ParseAddr(config.IP); err == nil {
			all = append(all, address)
		}
	}
	return all
}

// shadows knows containerd's anonymous volumes by their place in the container's own directory.
func (d details) shadows(of *runtimeapi.ContainerStatus) *anonvolumes.Shadows {
	var anonymous, binds []anonvolumes.Mount
	for _, m := range d.RuntimeSpec.Mounts {
		if strings.HasSuffix(path.Dir(m.Source), "/containers/"+of.GetId()+"/volumes") {
			anonymous = append(anonymous, anonvolumes.Mount{HostPath: m.Source, ContainerPath: m.Destination})
		}
	}
	for _, m := range of.GetMounts() {
		binds = append(binds, anonvolumes.Mount{HostPath: m.GetHostPath(), ContainerPath: m.GetContainerPath(), ReadOnly: m.GetReadonly()})
	}
	return anonvolumes.Shadowing(anonymous, binds)
}

func detailsOf(info map[string]string) (more details) {
	const untold = -1
	more.PID = untold
	// What does not fit is left empty.
	_ = json.Unmarshal([]byte(info["info"]), &more)
	// A process that has just ended is told as zero.
	more.processless, more.PID = more.PID == untold && more.RuntimeSpec.OCIVersion != "", max(more.PID, 0)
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

func sandboxStatusOf(found *runtimeapi.PodSandboxStatus, who labels.Identity, more details) container.SandboxStatus {
	created := timeOf(found.GetCreatedAt())
	status := container.SandboxStatus{
		ID: container.ID(found.GetId()), Meta: who.Meta, State: sandboxState(found.GetState()), CreatedAt: created, StartedAt: created,
	}
	if status.State == container.StateRunning {
		status.PID, status.MountLabel = more.PID, more.RuntimeSpec.Linux.MountLabel
		if !onHostNetwork(found) {
			status.IP, status.NetworkNamespace = found.GetNetwork().GetIp(), more.networkNamespace()
		}
	}
	return status
}

func onHostNetwork(sandbox labelled) bool {
	return sandbox.GetAnnotations()[annotationHostNetwork] == "true"
}

func statusOf(found *runtimeapi.ContainerStatus, who labels.Identity, pid int) container.Status {
	status := container.Status{
		ID:      container.ID(found.GetId()),
		Sandbox: who.Sandbox,
		Meta:    who.Meta,
		State:   containerState(found.GetState()),
		// The runtime's own answer may be a digest in a registry.
		ImageID:   found.GetAnnotations()[annotationImageID],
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
	// containerd notes a start once it is over, and a short run may have ended by then.
	if status.FinishedAt = timeOf(found.GetFinishedAt()); status.FinishedAt.Before(status.StartedAt) {
		status.FinishedAt = status.StartedAt
	}
	return outcome.Exited(status, found.GetReason() == container.ReasonOOMKilled)
}
