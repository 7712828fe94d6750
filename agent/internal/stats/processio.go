package stats

import (
	"path/filepath"
	"strconv"

	"github.com/opencontainers/cgroups"
	v1 "github.com/opencontainers/cgroups/fs"
)

// blkioCounts tells whether a v1 blkio cgroup can be trusted to count. Recent
// kernels count nothing on a disk that has never been throttled.
func blkioCounts(dir string) bool {
	for _, dir := range []string{dir, filepath.Dir(dir)} {
		stats := cgroups.NewStats()
		if err := new(v1.BlkioGroup).GetStats(dir, stats); err == nil && len(stats.BlkioStats.IoServiceBytesRecursive) > 0 {
			return true
		}
	}
	return false
}

// processIO stands in for such a cgroup with the counters of its processes,
// which take in those of the children that they have reaped.
type processIO struct {
	host *host
	dir  string
	// read and written are the highest sums so far, since a process that is
	// reaped from outside takes its counts with it.
	read, written uint64
}

// disks returns nothing if the agent may not look at the processes.
func (p *processIO) disks() tallies[diskID] {
	pids, err := cgroups.GetAllPids(p.dir)
	if err != nil {
		return nil
	}
	var read, written uint64
	readable := false
	for _, pid := range pids {
		rows, err := p.host.table(strconv.Itoa(pid), "io")
		if err == nil {
			readable = true
			read += rows.first("read_bytes")
			written += rows.first("write_bytes")
		}
	}
	if !readable {
		return nil
	}
	p.read, p.written = max(p.read, read), max(p.written, written)
	return tallies[diskID]{{key: allDisks, counts: [8]uint64{bytesRead: p.read, bytesWritten: p.written}}}
}
