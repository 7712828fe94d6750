package stats

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/opencontainers/cgroups"
	v1 "github.com/opencontainers/cgroups/fs"
	v2 "github.com/opencontainers/cgroups/fs2"
	"github.com/opencontainers/cgroups/fscommon"

	"podagent/agent/container"
	"podagent/agent/usage"
	"podagent/internal/common/errclass"
)

// cgroup reads one container's figures from the kernel.
type cgroup struct {
	host    *host
	process Process
	manager cgroups.Manager
	// witnesses must exist after a reading, since the library takes a missing
	// file for a zero.
	witnesses []string
	hasDisks  bool
	processIO *processIO
	cpuLimits usage.Limits
	// unifiedDir is empty on v1.
	unifiedDir string
}

func (h *host) openCgroup(process Process) (*cgroup, error) {
	h.reading.Lock()
	defer h.reading.Unlock()
	dirs, err := h.locate(process)
	if err != nil {
		return nil, err
	}
	c := &cgroup{host: h, process: process}
	config := &cgroups.Cgroup{Resources: &cgroups.Resources{}}
	if dir, isV2 := dirs[unified]; isV2 {
		c.witnesses = []string{filepath.Join(dir, "cpu.stat")}
		c.hasDisks = cgroups.PathExists(filepath.Join(dir, "io.stat"))
		c.cpuLimits = cpuLimitsV2(dir, process.CPUShares)
		c.unifiedDir = dir
		c.manager, err = v2.NewManager(config, dir)
		return c, err
	}
	for controller, dir := range dirs {
		switch controller {
		case "cpu":
			c.cpuLimits = cpuLimitsV1(dir)
		case "blkio":
			if c.hasDisks = blkioCounts(dir); !c.hasDisks {
				c.processIO = &processIO{host: h, dir: dir}
			}
		}
		c.witnesses = append(c.witnesses, dir)
	}
	c.manager, err = v1.NewManager(config, dirs)
	return c, err
}

func (c *cgroup) read() (reading, error) {
	c.host.reading.Lock()
	defer c.host.reading.Unlock()
	got, err := c.readUnverified()
	// Checking afterwards proves that the process was the container's throughout.
	if unverified := c.verify(); unverified != nil {
		err = unverified
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			err = errclass.Errorf(container.ErrNotRunning, "it is no longer running: %w", err)
		}
	}
	return got, err
}

func (c *cgroup) readUnverified() (reading, error) {
	raw, err := c.manager.Stats(&cgroups.StatsOptions{Controllers: cgroups.CPU | cgroups.Memory | cgroups.IO})
	if err != nil {
		return reading{}, fmt.Errorf("cannot read its cgroup: %w", err)
	}
	if c.unifiedDir != "" {
		// The library leaves out v2's count of the times that the limit was hit.
		raw.MemoryStats.Usage.Failcnt, _ = fscommon.GetValueByKey(c.unifiedDir, "memory.events", "max")
	}
	spellBothWays(&raw.MemoryStats)
	stats, err := c.host.measure(raw, c.process.PID)
	if err != nil {
		return reading{}, err
	}
	if !c.hasDisks {
		stats.DiskIo = nil
	}
	got := reading{figures: compact(stats), limits: c.cpuLimits}
	if c.processIO != nil {
		got.disks = c.processIO.disks()
		got.hasDisks = got.disks != nil
	}
	// Each version has its own huge number for no limit.
	if limit := raw.MemoryStats.Usage.Limit; limit < math.MaxInt64/2 {
		got.limits.Memory = limit
	}
	return got, nil
}

func (c *cgroup) verify() error {
	for _, witness := range c.witnesses {
		if _, err := os.Stat(witness); err != nil {
			return err
		}
	}
	_, err := c.host.ownCgroups(c.process)
	return err
}

// spellBothWays gives memory figures their v1 and their v2 form. cAdvisor
// picks one by what is mounted at /sys/fs/cgroup, not by the cgroup at hand.
func spellBothWays(memory *cgroups.MemoryStats) {
	for _, names := range [...]struct{ v1, v2 string }{
		{"total_rss", "anon"},
		{"total_cache", "file"},
		{"total_mapped_file", "file_mapped"},
		{"total_active_file", "active_file"},
		{"total_inactive_file", "inactive_file"},
		{"total_pgfault", "pgfault"},
		{"total_pgmajfault", "pgmajfault"},
	} {
		value, isV1 := memory.Stats[names.v1]
		if !isV1 {
			value = memory.Stats[names.v2]
		}
		memory.Stats[names.v1], memory.Stats[names.v2] = value, value
	}
	swap, isV1 := memory.Stats["total_swap"]
	if !isV1 && memory.SwapUsage.Usage > 0 {
		swap = memory.SwapOnlyUsage.Usage
	}
	memory.Stats["total_swap"], memory.SwapUsage.Usage = swap, memory.Usage.Usage+swap
	memory.UseHierarchy = true
}

func cpuLimitsV1(dir string) usage.Limits {
	return usage.Limits{
		CPUShares: setting(dir, "cpu.shares", 0),
		CPUQuota:  setting(dir, "cpu.cfs_quota_us", 0),
		CPUPeriod: setting(dir, "cpu.cfs_period_us", 0),
	}
}

func cpuLimitsV2(dir string, askedShares uint64) usage.Limits {
	return usage.Limits{
		CPUShares: sharesOf(setting(dir, "cpu.weight", 0), askedShares),
		CPUQuota:  setting(dir, "cpu.max", 0),
		CPUPeriod: setting(dir, "cpu.max", 1),
	}
}

// setting returns a word of a file as a number, or zero for a missing file and
// for the ways to say "no limit".
func setting(dir, file string, word int) uint64 {
	content, _ := os.ReadFile(filepath.Join(dir, file))
	words := strings.Fields(string(content))
	if word >= len(words) {
		return 0
	}
	value, _ := strconv.ParseUint(words[word], 10, 64)
	return value
}
