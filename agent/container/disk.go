package container

import (
	"fmt"
	"syscall"
)

// Disk is the fill of a file system, in bytes. What is reserved for root counts as neither.
type Disk struct {
	Used, Available uint64
}

// Percent is the share in use, as df shows it but not rounded.
func (d Disk) Percent() float64 {
	return 100 * float64(d.Used) / float64(max(d.Used+d.Available, 1))
}

// DiskAt measures the file system that holds path.
func DiskAt(path string) (Disk, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return Disk{}, fmt.Errorf("the agent cannot see %q: %w", path, err)
	}
	block := uint64(stat.Frsize)
	return Disk{Used: (stat.Blocks - stat.Bfree) * block, Available: stat.Bavail * block}, nil
}
