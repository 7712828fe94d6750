package stats

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"

	"podagent/agent/usage"
)

const (
	// tick is the unit of /proc/stat on every architecture that Go supports.
	tick       = uint64(10 * time.Millisecond)
	sectorSize = 512
)

// machineMeter takes the machine's figures from /proc. The root cgroup will
// not do: on v2 it has no memory.current, on v1 it may count no disk I/O, and
// inside a cgroup namespace it is not the machine at all.
type machineMeter struct {
	host *host
}

func (m machineMeter) read(context.Context, Pod) (reading, error) {
	// This goes first because it alone can take a while.
	filesystems, err := m.host.localFilesystems()
	if err != nil {
		return reading{}, err
	}
	raw := cgroups.NewStats()
	booted, err := m.readCPU(&raw.CpuStats.CpuUsage)
	if err != nil {
		return reading{}, err
	}
	if err := m.readMemory(&raw.MemoryStats); err != nil {
		return reading{}, err
	}
	stats, err := m.host.measure(raw, os.Getpid())
	if err != nil {
		return reading{}, err
	}
	got := reading{figures: compact(stats), limits: usage.Limits{Memory: raw.MemoryStats.Usage.Limit}}
	got.filesystems, got.since = filesystems, booted
	got.disks, err = m.readDisks()
	// A kernel built without block devices has no such file.
	got.hasDisks = err == nil
	return got, nil
}

func (m machineMeter) readCPU(usage *cgroups.CpuUsage) (booted time.Time, err error) {
	rows, err := m.host.table("stat")
	if err != nil {
		return time.Time{}, err
	}
	const user, nice, system, irq, softIRQ = 0, 1, 2, 5, 6
	cpu, boot := rows["cpu"], rows["btime"]
	if len(cpu) <= softIRQ || len(boot) == 0 {
		return time.Time{}, fmt.Errorf("%s lacks the cpu or btime line", m.host.path("proc/stat"))
	}
	usage.UsageInUsermode = (cpu[user] + cpu[nice]) * tick
	usage.UsageInKernelmode = (cpu[system] + cpu[irq] + cpu[softIRQ]) * tick
	usage.TotalUsage = usage.UsageInUsermode + usage.UsageInKernelmode
	return time.Unix(int64(boot[0]), 0), nil
}

func (m machineMeter) readMemory(memory *cgroups.MemoryStats) error {
	rows, err := m.host.table("meminfo")
	if err != nil {
		return err
	}
	bytes := func(name string) uint64 { return rows.first(name) << 10 }
	total := bytes("MemTotal")
	if total == 0 {
		return fmt.Errorf("%s lacks MemTotal", m.host.path("proc/meminfo"))
	}
	memory.Usage = cgroups.MemoryData{Usage: total - bytes("MemFree"), Limit: total}
	memory.Stats = map[string]uint64{
		"total_rss":           bytes("AnonPages"),
		"total_cache":         bytes("Cached") + bytes("Buffers"),
		"total_mapped_file":   bytes("Mapped"),
		"total_active_file":   bytes("Active(file)"),
		"total_inactive_file": bytes("Inactive(file)"),
		"total_swap":          bytes("SwapTotal") - bytes("SwapFree"),
	}
	spellBothWays(memory)
	return nil
}

// readDisks returns the whole disks that have been used. A partition's or a
// loop device's I/O is counted on the disk below it.
func (m machineMeter) readDisks() (tallies[diskID], error) {
	content, err := os.ReadFile(m.host.path("proc/diskstats"))
	if err != nil {
		return nil, err
	}
	const readOps, readSectors, writeOps, writeSectors = 0, 2, 4, 6
	var disks tallies[diskID]
	for line := range strings.Lines(string(content)) {
		words := strings.Fields(line)
		if len(words) < 3 || strings.HasPrefix(words[2], "loop") {
			continue
		}
		device, values := numbers(words[:2]), numbers(words[3:])
		if len(device) < 2 || len(values) <= writeSectors || values[readOps]+values[writeOps] == 0 {
			continue
		}
		id := diskID(unix.Mkdev(uint32(device[0]), uint32(device[1])))
		if _, err := os.Stat(filepath.Join(m.host.sysDisk(id), "partition")); err == nil {
			continue
		}
		counts := disks.of(id)
		counts[reads], counts[bytesRead] = values[readOps], values[readSectors]*sectorSize
		counts[writes], counts[bytesWritten] = values[writeOps], values[writeSectors]*sectorSize
	}
	return disks, nil
}
