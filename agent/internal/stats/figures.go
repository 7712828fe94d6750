package stats

import (
	"cmp"
	"slices"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"
	"github.com/google/cadvisor/lib/fs"

	"podagent/agent/usage"
)

// reading is what a meter finds.
type reading struct {
	figures
	limits usage.Limits
}

// figures is the part of cAdvisor's sample that is kept, in a fraction of its
// size. Its slices are not changed once it is in a history.
type figures struct {
	counters    [numCounters]uint64
	gauges      [numGauges]uint64
	peakMemory  uint64
	disks       tallies[diskID]
	interfaces  tallies[string]
	filesystems []fs.Fs
	// since is when the machine's counters started.
	since time.Time
	// A kernel may account for neither of these.
	hasMemory, hasDisks bool
}

const (
	numCounters = 9
	numGauges   = 8
)

// counterFields lists the values that only ever grow.
func counterFields(cpu *cadvisor.CpuStats, memory *cadvisor.MemoryStats) [numCounters]*uint64 {
	return [...]*uint64{
		&cpu.Usage.Total, &cpu.Usage.User, &cpu.Usage.System,
		&cpu.CFS.Periods, &cpu.CFS.ThrottledPeriods, &cpu.CFS.ThrottledTime,
		&memory.Failcnt, &memory.ContainerData.Pgfault, &memory.ContainerData.Pgmajfault,
	}
}

// memoryUsage is the index of the first of gaugeFields.
const memoryUsage = 0

// gaugeFields lists the values that rise and fall.
func gaugeFields(memory *cadvisor.MemoryStats) [numGauges]*uint64 {
	return [...]*uint64{
		&memory.Usage, &memory.WorkingSet, &memory.RSS, &memory.Cache,
		&memory.Swap, &memory.MappedFile, &memory.TotalActiveFile, &memory.TotalInactiveFile,
	}
}

func interfaceFields(i *cadvisor.InterfaceStats) [8]*uint64 {
	return [...]*uint64{&i.RxBytes, &i.RxPackets, &i.RxErrors, &i.RxDropped, &i.TxBytes, &i.TxPackets, &i.TxErrors, &i.TxDropped}
}

// diskID is a device number.
type diskID uint64

// allDisks stands for a sum over disks, known in bytes only.
const allDisks diskID = 0

// The indexes of a disk's counts.
const (
	bytesRead = iota
	bytesWritten
	reads
	writes
)

// tally holds the counters of one disk or network interface.
type tally[K cmp.Ordered] struct {
	key    K
	counts [8]uint64
}

// tallies is sorted by key.
type tallies[K cmp.Ordered] []tally[K]

func (t tallies[K]) search(key K) (int, bool) {
	return slices.BinarySearchFunc(t, key, func(entry tally[K], key K) int { return cmp.Compare(entry.key, key) })
}

// of returns the counts of key, adding it if need be.
func (t *tallies[K]) of(key K) []uint64 {
	i, found := t.search(key)
	if !found {
		*t = slices.Insert(*t, i, tally[K]{key: key})
	}
	return (*t)[i].counts[:]
}

// advance adds to total whatever now has counted beyond seen, and raises seen to match.
func advance(total, seen, now []uint64) {
	for i, count := range now {
		if count > seen[i] {
			total[i] += count - seen[i]
			seen[i] = count
		}
	}
}

func advanceTallies[K cmp.Ordered](total, seen *tallies[K], now tallies[K]) {
	for _, entry := range now {
		advance(total.of(entry.key), seen.of(entry.key), entry.counts[:])
	}
}
