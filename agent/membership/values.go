package membership

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"runtime"
	"slices"

	"podagent/agent"
	"podagent/agent/source/etcd"
	"podagent/internal/cluster"
)

// wanted returns what the machine's keys should hold. Where the agent does not know better, that is what they do hold.
func (r *reporter) wanted(ctx context.Context) map[string][]byte {
	census := r.pods.Census()
	wanted := map[string][]byte{}
	if !census.Read || census.Err != nil {
		maps.Copy(wanted, r.stored)
		census.Listed = nil
	}
	for name, pod := range census.Listed {
		key := cluster.StatusKey(r.link.Machine, name)
		if !pod.Unseen {
			wanted[key] = encode(cluster.Status{UID: pod.UID, Leaving: pod.Leaving, Refused: pod.Refused, Status: pod.Status})
		} else if stored, exists := r.stored[key]; exists {
			wanted[key] = stored
		}
	}
	wanted[r.machineKey()] = encode(r.machine(ctx, census))
	return wanted
}

func (r *reporter) machine(ctx context.Context, census agent.Census) cluster.Machine {
	if r.hardware.Memory == 0 {
		r.hardware.MilliCPU = 1000 * int64(runtime.NumCPU())
		if info, err := r.pods.MachineInfo(); err == nil {
			r.hardware = cluster.Resources{MilliCPU: 1000 * int64(info.NumCores), Memory: int64(info.MemoryCapacity)}
		}
	}
	machine := cluster.Machine{
		Address: r.link.Address(ctx).String(), Version: census.Version, AllowPrivileged: census.AllowPrivileged, Unserved: census.Unserved,
		Capacity: cluster.Resources{MilliCPU: r.hardware.MilliCPU, Memory: r.hardware.Memory, Pods: census.MaxPods},
	}
	for _, spec := range census.Others {
		machine.Local = machine.Local.Plus(cluster.Needs(spec))
	}
	machine.Local.Pods = census.OtherPods
	slices.SortFunc(machine.Local.Ports, func(a, b cluster.HostPort) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.IP, b.IP))
	})
	if census.Unhealthy != nil {
		machine.Unhealthy = census.Unhealthy.Error()
	} else if errors.Is(census.Err, etcd.ErrFormat) {
		machine.Unhealthy = census.Err.Error()
	}
	return machine
}

func encode[T cluster.Machine | cluster.Status](value T) []byte {
	// Nothing in these types can fail to be marshalled.
	data, _ := json.Marshal(value)
	return data
}
