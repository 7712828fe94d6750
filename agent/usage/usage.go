// Package usage describes what the machine, its pods and their containers use at one moment.
package usage

import (
	"time"

	"podagent/agent/container"
)

// Snapshot is shared, and must not be changed.
type Snapshot struct {
	Node Node
	// Pods holds those in which something runs, sorted by namespace and name.
	Pods []Pod
	// Unmeasured counts the running pods that are left out because reading them failed.
	Unmeasured int
}

// Node is the whole machine. Its memory limit is all the memory that it has.
type Node struct {
	Name string
	Figures
	Filesystems []Filesystem
	// RootFilesystem holds the agent's root directory. It is nil if it did not answer.
	RootFilesystem *Filesystem
}

// Pod adds up its sandbox and containers. Its counters outlast their restarts.
type Pod struct {
	container.PodIdentity
	Figures
	// Sandbox is nil while none runs.
	Sandbox *Container
	// Containers holds the running ones, sorted by name.
	Containers []Container
}

// Container is one run of a container, or a sandbox. Its network is counted on its pod.
type Container struct {
	ID          container.ID
	Name, Image string
	Figures
}

// Figures is one reading.
type Figures struct {
	Time, StartTime time.Time
	CPU             CPU
	// Memory is nil if the kernel does not count it.
	Memory     *Memory
	Limits     Limits
	Disks      []Disk
	Interfaces []container.InterfaceUsage
	// MainInterface names the busiest of them.
	MainInterface string
}

// CPU holds a rate, and the counters so far.
type CPU struct {
	// NanoCores is the mean over Window, which ends at the reading.
	NanoCores uint64
	Window    time.Duration

	Total, User, System, Throttled time.Duration
	Periods, ThrottledPeriods      uint64
}

// Memory is in bytes, but for the counts of faults and of hits of the limit.
type Memory struct {
	Usage, Peak, WorkingSet, RSS, Cache, Swap, MappedFile uint64
	PageFaults, MajorPageFaults, LimitHits                uint64
}

// Limits holds zero where there is none.
type Limits struct {
	Memory    uint64
	CPUShares uint64
	// CPUQuota is the microseconds of CPU time allowed in each CPUPeriod.
	CPUQuota, CPUPeriod uint64
}

// AllDisks is the device of a sum over disks, which is known in bytes only.
const AllDisks = "all"

// Disk counts the I/O on one device.
type Disk struct {
	Device                  string
	BytesRead, BytesWritten uint64
	Reads, Writes           uint64
}

// Filesystem is in bytes and inodes. Available is what unprivileged users can have of the free space.
type Filesystem struct {
	Device                    string
	Capacity, Used, Available uint64
	Inodes, InodesFree        uint64
}
