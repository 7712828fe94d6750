package stats

import (
	"context"
	"errors"

	cadvisor "github.com/google/cadvisor/info/v1"

	"podagent/agent/container"
	"podagent/internal/errclass"
	"podagent/internal/safetext"
)

// probe reads one container or sandbox: from its cgroup if it can, or else
// from the runtime. It stays with the first that works, since the two divide
// their counters differently.
type probe struct {
	host       *host
	process    Process
	cgroup     *cgroup
	viaRuntime bool
}

func (p *probe) read(ctx context.Context) (reading, error) {
	switch {
	case p.cgroup != nil:
		return p.cgroup.read()
	case p.viaRuntime:
		return p.host.askRuntime(ctx, p.process.ID)
	}
	cgroup, unreadable := p.host.openCgroup(p.process)
	if unreadable == nil {
		var got reading
		if got, unreadable = cgroup.read(); unreadable == nil {
			p.cgroup = cgroup
			return got, nil
		}
	}
	// Only the runtime can tell a cgroup out of reach from one that has just gone.
	got, err := p.host.askRuntime(ctx, p.process.ID)
	if err == nil {
		p.viaRuntime = true
		p.host.fellBack.Do(func() {
			p.host.warn("Cannot read the cgroup of container %.12s (%s); using the runtime's own, less detailed figures for such containers",
				p.process.ID, safetext.Line(unreadable.Error()))
		})
	}
	return got, err
}

func (h *host) askRuntime(ctx context.Context, id container.ID) (reading, error) {
	usage, err := h.runtime.Usage(ctx, id)
	switch {
	case errors.Is(err, container.ErrNotFound):
		return reading{}, errclass.Errorf(container.ErrNotRunning, "it is no longer running: %s", err.Error())
	case err != nil:
		return reading{}, err
	}
	stats := &cadvisor.ContainerStats{
		Cpu: &cadvisor.CpuStats{Usage: cadvisor.CpuUsage{
			Total: uint64(usage.CPUTotal), User: uint64(usage.CPUUser), System: uint64(usage.CPUSystem),
		}},
		Memory: &cadvisor.MemoryStats{Usage: usage.MemoryUsage, WorkingSet: usage.MemoryWorkingSet},
		DiskIo: &cadvisor.DiskIoStats{IoServiceBytes: []cadvisor.PerDiskStats{
			{Stats: map[string]uint64{"Read": usage.DiskReadBytes, "Write": usage.DiskWriteBytes}},
		}},
		Network: &cadvisor.NetworkStats{},
	}
	for _, link := range usage.Interfaces {
		stats.Network.Interfaces = append(stats.Network.Interfaces, cadvisor.InterfaceStats(link))
	}
	return reading{figures: compact(stats), limits: limits{memory: usage.MemoryLimit}}, nil
}

// containerMeter reads one container, with the network that it shares with its pod.
type containerMeter struct {
	probe probe
}

func newContainerMeter(h *host, process Process) *containerMeter {
	return &containerMeter{probe{host: h, process: process}}
}

func (m *containerMeter) read(ctx context.Context, pod Pod) (reading, error) {
	got, err := m.probe.read(ctx)
	sandbox := pod.Sandbox.ID
	if err != nil || !m.probe.viaRuntime || sandbox == "" || sandbox == m.probe.process.ID {
		return got, err
	}
	// A runtime reports the network for the sandbox alone.
	shared, err := m.probe.host.askRuntime(ctx, sandbox)
	if err != nil && !errors.Is(err, container.ErrNotRunning) {
		return reading{}, err
	}
	got.interfaces = shared.interfaces
	return got, nil
}
