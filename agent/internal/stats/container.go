package stats

import (
	"context"
	"errors"

	cadvisor "github.com/google/cadvisor/info/v1"

	"podagent/agent/container"
	"podagent/agent/usage"
	"podagent/internal/common/errclass"
	"podagent/internal/common/safetext"
)

// containerMeter reads one container or sandbox: from its cgroup if it can, or else
// from the runtime. It stays with the first that works, since the two divide
// their counters differently.
type containerMeter struct {
	host       *host
	process    Process
	cgroup     *cgroup
	viaRuntime bool
}

func (m *containerMeter) readOwn(ctx context.Context) (reading, error) {
	switch {
	case m.cgroup != nil:
		return m.cgroup.read()
	case m.viaRuntime:
		return m.host.askRuntime(ctx, m.process.ID)
	}
	cgroup, unreadable := m.host.openCgroup(m.process)
	if unreadable == nil {
		var got reading
		if got, unreadable = cgroup.read(); unreadable == nil {
			m.cgroup = cgroup
			return got, nil
		}
	}
	// Only the runtime can tell a cgroup out of reach from one that has just gone.
	got, err := m.host.askRuntime(ctx, m.process.ID)
	// A sandbox with no process has no cgroup to miss.
	if m.viaRuntime = err == nil; m.viaRuntime && m.process.PID != 0 {
		m.host.fellBack.Do(func() {
			m.host.warn("Cannot read the cgroup of container %.12s (%s); using the runtime's own, less detailed figures for such containers",
				m.process.ID, safetext.Line(unreadable.Error()))
		})
	}
	return got, err
}

func (h *host) askRuntime(ctx context.Context, id container.ID) (reading, error) {
	used, err := h.runtime.Usage(ctx, id)
	switch {
	case errors.Is(err, container.ErrNotFound):
		return reading{}, errclass.Errorf(container.ErrNotRunning, "it is no longer running: %s", err.Error())
	case err != nil:
		return reading{}, err
	}
	stats := &cadvisor.ContainerStats{
		Cpu: &cadvisor.CpuStats{Usage: cadvisor.CpuUsage{
			Total: uint64(used.CPUTotal), User: uint64(used.CPUUser), System: uint64(used.CPUSystem),
		}},
		Memory: &cadvisor.MemoryStats{Usage: used.MemoryUsage, WorkingSet: used.MemoryWorkingSet},
		DiskIo: &cadvisor.DiskIoStats{IoServiceBytes: []cadvisor.PerDiskStats{
			{Stats: map[string]uint64{"Read": used.DiskReadBytes, "Write": used.DiskWriteBytes}},
		}},
		Network: &cadvisor.NetworkStats{},
	}
	for _, link := range used.Interfaces {
		stats.Network.Interfaces = append(stats.Network.Interfaces, cadvisor.InterfaceStats(link))
	}
	return reading{figures: compact(stats), limits: usage.Limits{Memory: used.MemoryLimit}}, nil
}

func newContainerMeter(h *host, process Process) *containerMeter {
	return &containerMeter{host: h, process: process}
}

// read adds the network that the container shares with its pod.
func (m *containerMeter) read(ctx context.Context, pod Pod) (reading, error) {
	got, err := m.readOwn(ctx)
	sandbox := pod.Sandbox.ID
	if err != nil || !m.viaRuntime || sandbox == "" || sandbox == m.process.ID {
		return got, err
	}
	// A runtime reports the network for the sandbox alone.
	shared, err := m.host.askRuntime(ctx, sandbox)
	if err != nil && !errors.Is(err, container.ErrNotRunning) {
		return reading{}, err
	}
	got.interfaces = shared.interfaces
	return got, nil
}
