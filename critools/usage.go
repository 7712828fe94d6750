package critools

import (
	"context"
	"errors"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/outcome"
)

// Usage implements container.Runtime. CRI counts no disk traffic and no packets.
func (r *Runtime) Usage(ctx context.Context, id container.ID) (usage container.Usage, err error) {
	if err = r.containerRuns(ctx, id); err == nil {
		usage, err = r.containerUsage(ctx, id)
	} else if errors.Is(err, container.ErrNotFound) {
		usage, err = r.sandboxUsage(ctx, id)
	}
	return usage, outcome.Failed(err, "read usage")
}

func (r *Runtime) containerUsage(ctx context.Context, id container.ID) (container.Usage, error) {
	reply, err := r.runtime.ContainerStats(ctx, &runtimeapi.ContainerStatsRequest{ContainerId: string(id)})
	cpu, memory := reply.GetStats().GetCpu(), reply.GetStats().GetMemory()
	if err == nil && cpu == nil {
		err = errors.New("the runtime has no figures for it")
	}
	if err != nil {
		return container.Usage{}, blameIfStopped(ctx, err, r.containerRuns, id)
	}
	usage := container.Usage{
		Time:             timeOf(cpu.GetTimestamp()),
		CPUTotal:         time.Duration(cpu.GetUsageCoreNanoSeconds().GetValue()),
		MemoryUsage:      memory.GetUsageBytes().GetValue(),
		MemoryWorkingSet: memory.GetWorkingSetBytes().GetValue(),
	}
	if available := memory.GetAvailableBytes().GetValue(); available > 0 {
		usage.MemoryLimit = usage.MemoryWorkingSet + available
	}
	return usage, nil
}

// sandboxUsage has only the network: the other figures are those of the cgroup
// that all pods share.
func (r *Runtime) sandboxUsage(ctx context.Context, id container.ID) (container.Usage, error) {
	status, err := r.runningSandbox(ctx, id)
	if err != nil || onHostNetwork(status) {
		return container.Usage{Time: time.Now()}, err
	}
	// CRI-O would first add up the cgroup that all pods share, and fails on the agent's.
	if more, err := r.sandboxDetails(ctx, id); err == nil && more.networkNamespace() != "" {
		links, err := trafficIn(more.networkNamespace())
		return container.Usage{Time: time.Now(), Interfaces: links}, blameIfStopped(ctx, err, r.sandboxRuns, id)
	}
	reply, err := r.runtime.PodSandboxStats(ctx, &runtimeapi.PodSandboxStatsRequest{PodSandboxId: string(id)})
	usage, network := container.Usage{Time: time.Now()}, reply.GetStats().GetLinux().GetNetwork()
	if link := network.GetDefaultInterface(); link != nil {
		usage.Interfaces = []container.InterfaceUsage{{
			Name:    link.GetName(),
			RxBytes: link.GetRxBytes().GetValue(), RxErrors: link.GetRxErrors().GetValue(),
			TxBytes: link.GetTxBytes().GetValue(), TxErrors: link.GetTxErrors().GetValue(),
		}}
	}
	return usage, blameIfStopped(ctx, err, r.sandboxRuns, id)
}
