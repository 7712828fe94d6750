package stats

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/cadvisor/lib/fs"
	"golang.org/x/sys/unix"
	"k8s.io/utils/ptr"

	"podagent/agent/container"
	"podagent/agent/usage"
)

// export leaves out the CPU rate and the network.
func (r reading) export(at instant, started time.Time, nameOf func(diskID) string) usage.Figures {
	cpu, memory := r.cpuAndMemory()
	out := usage.Figures{
		Time: at.wall, StartTime: started,
		CPU: usage.CPU{
			Total: time.Duration(cpu.Usage.Total), User: time.Duration(cpu.Usage.User), System: time.Duration(cpu.Usage.System),
			Throttled: time.Duration(cpu.CFS.ThrottledTime), Periods: cpu.CFS.Periods, ThrottledPeriods: cpu.CFS.ThrottledPeriods,
		},
		Limits: r.limits,
	}
	if r.hasMemory {
		out.Memory = &usage.Memory{
			Usage: memory.Usage, Peak: memory.MaxUsage, WorkingSet: memory.WorkingSet, RSS: memory.RSS, Cache: memory.Cache,
			Swap: memory.Swap, MappedFile: memory.MappedFile,
			PageFaults: memory.ContainerData.Pgfault, MajorPageFaults: memory.ContainerData.Pgmajfault, LimitHits: memory.Failcnt,
		}
	}
	for _, disk := range r.disks {
		number := fmt.Sprintf("%d:%d", unix.Major(uint64(disk.key)), unix.Minor(uint64(disk.key)))
		out.Disks = append(out.Disks, usage.Disk{
			Device:    cmp.Or(nameOf(disk.key), number),
			BytesRead: disk.counts[bytesRead], BytesWritten: disk.counts[bytesWritten], Reads: disk.counts[reads], Writes: disk.counts[writes],
		})
	}
	return out
}

// exportInterfaces leaves out those that have never been used, but for the main
// one. Each tunnel module of the kernel puts such a device into every pod.
func exportInterfaces(all tallies[string]) (used []container.InterfaceUsage, main string) {
	main = mainInterface(all)
	if _, has := all.search("eth0"); has && !slices.ContainsFunc(all, func(link tally[string]) bool { return traffic(link) > 0 }) {
		main = "eth0"
	}
	for _, entry := range all {
		if entry.key == main || entry.counts != [8]uint64{} {
			used = append(used, container.InterfaceUsage(interfaceStats(entry)))
		}
	}
	return used, main
}

func exportFilesystem(f fs.Fs) usage.Filesystem {
	return usage.Filesystem{
		Device: f.Device, Capacity: f.Capacity, Used: f.Capacity - f.Free, Available: f.Available, Inodes: ptr.Deref(f.Inodes, 0), InodesFree: *f.InodesFree,
	}
}
