package dockertools

import (
	"maps"
	"slices"
	"strings"
	"time"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/runconfig"
)

// embeddedResolver answers inside every container on a network made by a user.
const embeddedResolver = "127.0.0.11"

// inspection is the engine's full record of one of the agent's containers.
// Its base, State, Config and HostConfig are not nil.
type inspection struct {
	dockercontainer.InspectResponse
	identity labels.Identity
}

func stateOf(state dockercontainer.ContainerState) container.State {
	switch state {
	case dockercontainer.StateCreated:
		return container.StateCreated
	case dockercontainer.StateExited, dockercontainer.StateDead, dockercontainer.StateRemoving:
		return container.StateExited
	default:
		// A paused container still holds its ports and its processes.
		return container.StateRunning
	}
}

// hindranceOf errs towards none, since a disconnected sandbox is replaced. One
// that is starting or stopping still names its network, though with no address.
func hindranceOf(who labels.Identity, state dockercontainer.ContainerState, mode string, networks map[string]*network.EndpointSettings) container.Hindrance {
	switch {
	case stateOf(state) != container.StateRunning:
		return container.Unhindered
	case who.Role == roleSandbox && networks != nil && len(networks) == 0 && mode != network.NetworkHost && !runconfig.HasAddress(who.Meta):
		return container.Disconnected
	case state == dockercontainer.StatePaused:
		return container.Paused
	}
	return container.Unhindered
}

func (i inspection) status() container.Status {
	status := container.Status{
		ID:        container.ID(i.ID),
		Sandbox:   i.identity.Sandbox,
		Meta:      i.identity.Meta,
		State:     stateOf(i.State.Status),
		ImageID:   i.Image,
		CreatedAt: parseTime(i.Created),
		StartedAt: parseTime(i.State.StartedAt),
		Anonymous: shadowsOf(i.Mounts),
	}
	// Docker leaves a container whose start failed as created, with an exit code.
	// And one that is removed with no start at all passes through exited states.
	if status.StartedAt.IsZero() && status.State != container.StateRunning {
		status.State = container.StateCreated
		if i.State.Error != "" || i.State.ExitCode != 0 {
			status.State = container.StateExited
		}
	}
	if status.State == container.StateRunning {
		var networks map[string]*network.EndpointSettings
		if i.NetworkSettings != nil {
			networks = i.NetworkSettings.Networks
		}
		status.PID, status.Hindrance = i.State.Pid, hindranceOf(i.identity, i.State.Status, string(i.HostConfig.NetworkMode), networks)
	}
	if status.State != container.StateExited {
		return status
	}
	status.ExitCode, status.FinishedAt = int32(i.State.ExitCode), parseTime(i.State.FinishedAt)
	status.Message = i.State.Error + startHint(i.State.Error)
	return outcome.Exited(status, i.State.OOMKilled)
}

func (i inspection) sandboxStatus() container.SandboxStatus {
	status := i.status()
	sandbox := container.SandboxStatus{
		ID:        status.ID,
		Meta:      status.Meta,
		State:     status.State,
		Hindrance: status.Hindrance,
		CreatedAt: status.CreatedAt,
		StartedAt: status.StartedAt,
		PID:       status.PID,
	}
	if status.State != container.StateRunning {
		return sandbox
	}
	sandbox.MountLabel = i.MountLabel
	if runconfig.HasAddress(status.Meta) {
		sandbox.IP = status.Network
	} else if i.NetworkSettings != nil {
		if attachment := i.NetworkSettings.Networks[networkName(i.identity.Owner)]; attachment != nil {
			sandbox.IP, sandbox.Nameserver = attachment.IPAddress, embeddedResolver
		}
	}
	return sandbox
}

// parseTime gives the zero time for Docker's "never", which is the year 1.
func parseTime(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339Nano, text)
	if err != nil || parsed.IsZero() {
		return time.Time{}
	}
	return parsed
}

func neighbourOf(owner string, listed dockercontainer.Summary) container.Neighbour {
	neighbour := container.Neighbour{ID: container.ID(listed.ID)}
	for _, name := range listed.Names {
		// The other names are links: /parent/alias.
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			neighbour.Name = name
		}
	}
	ports := listed.Ports
	// Another agent's sandbox holds its ports too.
	if who, genuine := recognise(listed.Labels[labels.Owner], listed.Labels, listed.Names...); genuine {
		ports = slices.Concat(ports, parseHostPorts(listed.Labels[labelHostPorts]))
		if who.Owner == owner {
			neighbour.Pod = &who.Pod
		}
	}
	for _, port := range ports {
		mapping := container.PortMapping{
			HostIP:        port.IP,
			HostPort:      int32(port.PublicPort),
			ContainerPort: int32(port.PrivatePort),
			Protocol:      corev1.Protocol(strings.ToUpper(port.Type)),
		}
		// A port on every address is listed once for each IP version.
		if port.IP == "0.0.0.0" || port.IP == "::" {
			mapping.HostIP = ""
		}
		if mapping.HostPort != 0 && !slices.Contains(neighbour.Ports, mapping) {
			neighbour.Ports = append(neighbour.Ports, mapping)
		}
	}
	return neighbour
}

func usageOf(kind labels.Role, stats dockercontainer.StatsResponse) container.Usage {
	cpu, memory := stats.CPUStats.CPUUsage, stats.MemoryStats
	inactive, cgroupV1 := memory.Stats["total_inactive_file"]
	if !cgroupV1 {
		inactive = memory.Stats["inactive_file"]
	}
	usage := container.Usage{
		Time:             stats.Read,
		CPUTotal:         time.Duration(cpu.TotalUsage),
		CPUUser:          time.Duration(cpu.UsageInUsermode),
		CPUSystem:        time.Duration(cpu.UsageInKernelmode),
		MemoryUsage:      memory.Usage,
		MemoryWorkingSet: memory.Usage - min(inactive, memory.Usage),
		MemoryLimit:      memory.Limit,
	}
	for _, entry := range stats.BlkioStats.IoServiceBytesRecursive {
		// Capitalised on cgroup v1 only.
		switch strings.ToLower(entry.Op) {
		case "read":
			usage.DiskReadBytes += entry.Value
		case "write":
			usage.DiskWriteBytes += entry.Value
		}
	}
	if kind != roleSandbox {
		return usage
	}
	for _, name := range slices.Sorted(maps.Keys(stats.Networks)) {
		n := stats.Networks[name]
		usage.Interfaces = append(usage.Interfaces, container.InterfaceUsage{
			Name:    name,
			RxBytes: n.RxBytes, RxPackets: n.RxPackets, RxErrors: n.RxErrors, RxDropped: n.RxDropped,
			TxBytes: n.TxBytes, TxPackets: n.TxPackets, TxErrors: n.TxErrors, TxDropped: n.TxDropped,
		})
	}
	return usage
}
