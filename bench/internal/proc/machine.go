package proc

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
)

func firstWord(path string) (string, error) {
	content, err := os.ReadFile(path)
	word, _, _ := strings.Cut(strings.TrimSpace(string(content)), " ")
	return word, err
}

func hasCgroupV2() bool {
	_, err := os.Stat("/sys/fs/cgroup/cgroup.controllers")
	return err == nil
}

// DescribeMachine names the hardware and the kernel, and gives the present load.
func DescribeMachine() string {
	// Many arm64 kernels name no model.
	model, _ := field("/proc/cpuinfo", "model name", ":")
	memory, _ := mebibytes("/proc/meminfo", "MemTotal")
	kernel, _ := firstWord("/proc/sys/kernel/osrelease")
	load, _ := firstWord("/proc/loadavg")
	cgroups := "v1"
	if hasCgroupV2() {
		cgroups = "v2"
	}
	return fmt.Sprintf("%d x %s, %.1f GiB, Linux %s, cgroup %s, load %s at the start",
		runtime.NumCPU(), cmp.Or(model, runtime.GOARCH), memory/1024, kernel, cgroups, load)
}

// FileSystem returns the type of the file system that holds dir, which must have no links in it.
func FileSystem(dir string) (string, error) {
	mounts, err := mountinfo.GetMounts(nil)
	var holder mountinfo.Info
	for _, mount := range mounts {
		if strings.HasPrefix(dir+"/", strings.TrimSuffix(mount.Mountpoint, "/")+"/") && len(mount.Mountpoint) >= len(holder.Mountpoint) {
			holder = *mount
		}
	}
	return holder.FSType, err
}

// TotalCPUTime is what all the processes of this cgroup namespace have used, ended ones included.
func TotalCPUTime() (time.Duration, error) {
	unit := time.Nanosecond
	text, err := firstWord("/sys/fs/cgroup/cpuacct/cpuacct.usage")
	if hasCgroupV2() {
		unit = time.Microsecond
		text, err = field("/sys/fs/cgroup/cpu.stat", "usage_usec", " ")
	}
	if err != nil {
		return 0, err
	}
	count, err := strconv.ParseInt(text, 10, 64)
	return time.Duration(count) * unit, err
}
