package stats

import (
	"cmp"
	"slices"
	"strings"

	cadvisor "github.com/google/cadvisor/info/v1"
	"github.com/google/cadvisor/lib/model"
	"golang.org/x/sys/unix"
	"k8s.io/utils/ptr"

	"podagent/agent/usage"
)

// compact keeps the figures of a sample. Its Cpu and Memory are set.
func compact(stats *cadvisor.ContainerStats) figures {
	kept := figures{peakMemory: stats.Memory.MaxUsage, hasMemory: stats.Memory.Usage > 0, hasDisks: stats.DiskIo != nil}
	for i, field := range counterFields(stats.Cpu, stats.Memory) {
		kept.counters[i] = *field
	}
	for i, field := range gaugeFields(stats.Memory) {
		kept.gauges[i] = *field
	}
	if stats.DiskIo != nil {
		keep := func(disks []cadvisor.PerDiskStats, read, write int) {
			for _, disk := range disks {
				counts := kept.disks.of(diskID(unix.Mkdev(uint32(disk.Major), uint32(disk.Minor))))
				counts[read], counts[write] = disk.Stats["Read"], disk.Stats["Write"]
			}
		}
		keep(stats.DiskIo.IoServiceBytes, bytesRead, bytesWritten)
		keep(stats.DiskIo.IoServiced, reads, writes)
	}
	if stats.Network != nil {
		for _, link := range stats.Network.Interfaces {
			// The clone lets go of the line that the name was cut from.
			counts := kept.interfaces.of(strings.Clone(link.Name))
			for i, field := range interfaceFields(&link) {
				counts[i] = *field
			}
		}
	}
	return kept
}

// render builds the answer to a query from a history that is not empty.
func render(history []sample, limits usage.Limits, q Query, nameOf func(diskID) string) *cadvisor.ContainerInfo {
	newest := history[len(history)-1]
	info := &cadvisor.ContainerInfo{Spec: cadvisor.ContainerSpec{
		CreationTime:  newest.since,
		HasCpu:        true,
		Cpu:           cadvisor.CpuSpec{Limit: limits.CPUShares, Quota: limits.CPUQuota, Period: limits.CPUPeriod},
		HasMemory:     newest.hasMemory,
		Memory:        cadvisor.MemorySpec{Limit: limits.Memory},
		HasNetwork:    len(newest.interfaces) > 0,
		HasDiskIo:     newest.hasDisks,
		HasFilesystem: len(newest.filesystems) > 0,
	}}
	main := mainInterface(newest.interfaces)
	first, end := q.span(history)
	for i := first; i < end; i++ {
		stats := history[i].expand(main, nameOf)
		if i > 0 {
			stats.CpuInst = cpuRate(history[i-1], history[i])
		}
		info.Stats = append(info.Stats, stats)
	}
	return info
}

// span returns the range of the history that the query selects.
func (q Query) span(history []sample) (first, end int) {
	end = len(history)
	for !q.End.IsZero() && end > 0 && history[end-1].at.wall.After(q.End) {
		end--
	}
	if q.NumStats > 0 {
		first = max(0, end-q.NumStats)
	}
	for first < end && history[first].at.wall.Before(q.Start) {
		first++
	}
	return first, end
}

func (f figures) cpuAndMemory() (*cadvisor.CpuStats, *cadvisor.MemoryStats) {
	cpu, memory := &cadvisor.CpuStats{}, &cadvisor.MemoryStats{MaxUsage: f.peakMemory}
	for i, field := range counterFields(cpu, memory) {
		*field = f.counters[i]
	}
	for i, field := range gaugeFields(memory) {
		*field = f.gauges[i]
	}
	memory.HierarchicalData = memory.ContainerData
	return cpu, memory
}

func (s sample) expand(mainInterface string, nameOf func(diskID) string) *cadvisor.ContainerStats {
	stats := &cadvisor.ContainerStats{Timestamp: s.at.wall}
	stats.Cpu, stats.Memory = s.cpuAndMemory()
	if !s.hasMemory {
		stats.Memory = nil
	}
	if s.hasDisks {
		stats.DiskIo = expandDisks(s.disks, nameOf)
	}
	if len(s.interfaces) > 0 {
		stats.Network = &cadvisor.NetworkStats{}
	}
	for _, entry := range s.interfaces {
		link := interfaceStats(entry)
		stats.Network.Interfaces = append(stats.Network.Interfaces, link)
		if link.Name == mainInterface {
			stats.Network.InterfaceStats = link
		}
	}
	for _, fs := range s.filesystems {
		stats.Filesystem = append(stats.Filesystem, cadvisor.FsStats{
			Device: fs.Device, Type: string(fs.Type),
			Limit: fs.Capacity, Usage: fs.Capacity - fs.Free, Available: fs.Available,
			HasInodes: fs.Inodes != nil, Inodes: ptr.Deref(fs.Inodes, 0), InodesFree: *fs.InodesFree,
		})
	}
	return stats
}

func expandDisks(disks tallies[diskID], nameOf func(diskID) string) *cadvisor.DiskIoStats {
	io := &cadvisor.DiskIoStats{}
	for _, disk := range disks {
		row := func(read, write int) cadvisor.PerDiskStats {
			return cadvisor.PerDiskStats{
				Device: nameOf(disk.key),
				Major:  uint64(unix.Major(uint64(disk.key))),
				Minor:  uint64(unix.Minor(uint64(disk.key))),
				Stats: map[string]uint64{
					"Read": disk.counts[read], "Write": disk.counts[write], "Total": disk.counts[read] + disk.counts[write],
				},
			}
		}
		io.IoServiceBytes = append(io.IoServiceBytes, row(bytesRead, bytesWritten))
		if disk.key != allDisks {
			io.IoServiced = append(io.IoServiced, row(reads, writes))
		}
	}
	return io
}

func interfaceStats(entry tally[string]) cadvisor.InterfaceStats {
	link := cadvisor.InterfaceStats{Name: entry.key}
	for i, field := range interfaceFields(&link) {
		*field = entry.counts[i]
	}
	return link
}

// mainInterface picks the busiest. cAdvisor's choice, the first, is often an
// idle tunnel.
func mainInterface(interfaces tallies[string]) string {
	if len(interfaces) == 0 {
		return ""
	}
	return slices.MaxFunc(interfaces, func(a, b tally[string]) int { return cmp.Compare(traffic(a), traffic(b)) }).key
}

func traffic(entry tally[string]) uint64 {
	link := interfaceStats(entry)
	return link.RxBytes + link.TxBytes
}

// cpuRate is in nanocores, over the time between two samples.
func cpuRate(before, after sample) *model.CpuInstStats {
	from, _ := before.cpuAndMemory()
	to, _ := after.cpuAndMemory()
	seconds := (after.at.elapsed - before.at.elapsed).Seconds()
	rate := func(from, to uint64) uint64 { return uint64(float64(to-min(from, to)) / seconds) }
	return &model.CpuInstStats{Usage: model.CpuInstUsage{
		Total:  rate(from.Usage.Total, to.Usage.Total),
		User:   rate(from.Usage.User, to.Usage.User),
		System: rate(from.Usage.System, to.Usage.System),
	}}
}

func byName(a, b cadvisor.ContainerReference) int { return cmp.Compare(a.Name, b.Name) }
