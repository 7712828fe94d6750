// Package monitoring words resource use in the kubelet's formats.
package monitoring

import (
	"time"

	"podagent/agent/usage"
)

// Summary has the JSON of the kubelet's stats/v1alpha1 Summary. The kubelet's
// own types would cut times to seconds, too coarse for a rate over one.
type Summary struct {
	Node nodeStats  `json:"node"`
	Pods []podStats `json:"pods"`
}

type commonStats struct {
	StartTime string       `json:"startTime,omitempty"`
	CPU       cpuStats     `json:"cpu"`
	Memory    *memoryStats `json:"memory,omitempty"`
	Network   networkStats `json:"network,omitzero"`
	Swap      swapStats    `json:"swap,omitzero"`
}

type nodeStats struct {
	NodeName string `json:"nodeName"`
	commonStats
	Fs fsStats `json:"fs,omitzero"`
}

type podStats struct {
	PodRef podReference `json:"podRef"`
	commonStats
	Containers []containerStats `json:"containers"`
}

type podReference struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	UID       string `json:"uid"`
}

type containerStats struct {
	Name string `json:"name"`
	commonStats
}

type cpuStats struct {
	Time                 string `json:"time"`
	UsageNanoCores       uint64 `json:"usageNanoCores"`
	UsageCoreNanoSeconds uint64 `json:"usageCoreNanoSeconds"`
}

type memoryStats struct {
	Time            string  `json:"time"`
	AvailableBytes  *uint64 `json:"availableBytes,omitempty"`
	UsageBytes      uint64  `json:"usageBytes"`
	WorkingSetBytes uint64  `json:"workingSetBytes"`
	RSSBytes        uint64  `json:"rssBytes"`
	PageFaults      *uint64 `json:"pageFaults,omitempty"`
	MajorPageFaults *uint64 `json:"majorPageFaults,omitempty"`
}

type swapStats struct {
	Time           string `json:"time"`
	SwapUsageBytes uint64 `json:"swapUsageBytes"`
}

type networkStats struct {
	Time string `json:"time"`
	interfaceStats
	Interfaces []interfaceStats `json:"interfaces"`
}

type interfaceStats struct {
	Name     string `json:"name"`
	RxBytes  uint64 `json:"rxBytes"`
	RxErrors uint64 `json:"rxErrors"`
	TxBytes  uint64 `json:"txBytes"`
	TxErrors uint64 `json:"txErrors"`
}

type fsStats struct {
	Time           string `json:"time"`
	AvailableBytes uint64 `json:"availableBytes"`
	CapacityBytes  uint64 `json:"capacityBytes"`
	UsedBytes      uint64 `json:"usedBytes"`
	InodesFree     uint64 `json:"inodesFree"`
	Inodes         uint64 `json:"inodes"`
	InodesUsed     uint64 `json:"inodesUsed"`
}

// Summarize words a snapshot for /stats/summary.
func Summarize(snapshot *usage.Snapshot, onlyCPUAndMemory bool) Summary {
	summary := Summary{
		Node: nodeStats{NodeName: snapshot.Node.Name, commonStats: common(&snapshot.Node.Figures, onlyCPUAndMemory)},
		Pods: make([]podStats, len(snapshot.Pods)),
	}
	if fs := snapshot.Node.RootFilesystem; fs != nil && !onlyCPUAndMemory {
		summary.Node.Fs = fsStats{
			Time: summary.Node.CPU.Time, AvailableBytes: fs.Available, CapacityBytes: fs.Capacity, UsedBytes: fs.Used,
			InodesFree: fs.InodesFree, Inodes: fs.Inodes, InodesUsed: fs.Inodes - min(fs.Inodes, fs.InodesFree),
		}
	}
	for i := range snapshot.Pods {
		pod := &snapshot.Pods[i]
		containers := make([]containerStats, len(pod.Containers))
		for j := range pod.Containers {
			containers[j] = containerStats{Name: pod.Containers[j].Name, commonStats: common(&pod.Containers[j].Figures, onlyCPUAndMemory)}
		}
		summary.Pods[i] = podStats{
			PodRef:      podReference{Name: pod.Name, Namespace: pod.Namespace, UID: string(pod.UID)},
			commonStats: common(&pod.Figures, onlyCPUAndMemory),
			Containers:  containers,
		}
	}
	return summary
}

func common(f *usage.Figures, onlyCPUAndMemory bool) commonStats {
	at := stamp(f.Time)
	stats := commonStats{
		StartTime: stamp(f.StartTime),
		CPU:       cpuStats{Time: at, UsageNanoCores: f.CPU.NanoCores, UsageCoreNanoSeconds: uint64(f.CPU.Total)},
	}
	if m := f.Memory; m != nil {
		stats.Memory = &memoryStats{Time: at, UsageBytes: m.Usage, WorkingSetBytes: m.WorkingSet, RSSBytes: m.RSS}
		stats.Swap = swapStats{Time: at, SwapUsageBytes: m.Swap}
		if limit := f.Limits.Memory; limit > 0 {
			stats.Memory.AvailableBytes = new(limit - min(limit, m.WorkingSet))
		}
		// Whatever runs has had a fault, so zero means that they are not counted.
		if m.PageFaults > 0 {
			stats.Memory.PageFaults, stats.Memory.MajorPageFaults = &m.PageFaults, &m.MajorPageFaults
		}
	}
	if onlyCPUAndMemory {
		return stats
	}
	for _, link := range f.Interfaces {
		shown := interfaceStats{Name: link.Name, RxBytes: link.RxBytes, RxErrors: link.RxErrors, TxBytes: link.TxBytes, TxErrors: link.TxErrors}
		stats.Network.Time, stats.Network.Interfaces = at, append(stats.Network.Interfaces, shown)
		if link.Name == f.MainInterface {
			stats.Network.interfaceStats = shown
		}
	}
	return stats
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)
}
