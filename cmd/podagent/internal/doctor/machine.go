package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"podagent/agent/container"
)

// Below leastSpace the agent may fail to store its state, and below littleSpace pods soon will.
const leastSpace, littleSpace = 16 << 20, 1 << 30

// Cgroups checks the controllers that limits and statistics need, mounted at root.
func Cgroups(root string) Finding {
	if mounted, _ := os.ReadDir(root); len(mounted) == 0 {
		return Finding{Failure, "no cgroups are mounted at " + root, "mount -t cgroup2 none " + root}
	}
	version := "v2"
	listed, err := os.ReadFile(filepath.Join(root, "cgroup.controllers"))
	present := strings.Fields(string(listed))
	if err != nil {
		version = "v1"
		for name, file := range map[string]string{"cpu": "cpu.cfs_quota_us", "memory": "memory.limit_in_bytes"} {
			if _, err := os.Stat(filepath.Join(root, name, file)); err == nil {
				present = append(present, name)
			}
		}
	}
	const lacks = "cgroup %s has no %s controller, so a pod with such a limit is refused"
	switch {
	case !slices.Contains(present, "memory"):
		return Finding{Warning, fmt.Sprintf(lacks, version, "memory"), "boot with cgroup_enable=memory"}
	case !slices.Contains(present, "cpu"):
		return Finding{Warning, fmt.Sprintf(lacks, version, "cpu"), "enable the cpu controller, on a kernel with CONFIG_CFS_BANDWIDTH"}
	}
	return Passed("%s, with the cpu and memory controllers", version)
}

// CgroupDriver checks that of a CRI runtime.
func CgroupDriver(runtime, driver string, underSystemd bool) Finding {
	if !underSystemd || driver == "systemd" {
		return Passed("%s", driver)
	}
	fix := "run `podagent setup-containerd`"
	if runtime != "containerd" {
		fix = "choose the systemd driver in the runtime's configuration, while no pod runs"
	}
	return Finding{Warning, driver + ", although systemd manages this machine's cgroups: it does not know of the containers, and may undo their limits", fix}
}

// Permissions checks the user that the agent would run as.
func Permissions(uid int, usesCRI bool) Finding {
	const fix = "run the agent, and this check, as root"
	switch {
	case uid == 0:
		return Passed("root")
	case usesCRI:
		return Finding{Failure, fmt.Sprintf("user %d is not root, which a CRI runtime needs", uid), fix}
	}
	return Finding{Warning, fmt.Sprintf("user %d is not root: Services, DNS, policies, subPath and emptyDir in memory will not work", uid), fix}
}

// RootDir checks that the directory can be used or made, and has room. holder
// is the agent that runs on it, or 0.
func RootDir(path string, holder int) []Finding {
	const fix = "mend that, or choose another directory with -root_dir"
	existing := path
	info, err := os.Stat(existing)
	for errors.Is(err, fs.ErrNotExist) {
		existing = filepath.Dir(existing)
		info, err = os.Stat(existing)
	}
	if err == nil && !info.IsDir() {
		err = unix.ENOTDIR
	}
	if err == nil {
		err = unix.Access(existing, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return []Finding{{Failure, fmt.Sprintf("cannot write to %s: %v", existing, err), fix}}
	}
	state := Passed("%s; no agent runs on it", path)
	switch {
	case existing != path:
		state = Passed("%s will be made at the first start", path)
	case holder != 0:
		state = Passed("%s, in use by the agent, process %d", path, holder)
	}
	disk, err := container.DiskAt(existing)
	if err != nil {
		return []Finding{state, {Failure, err.Error(), fix}}
	}
	return []Finding{state, space(disk)}
}

func space(disk container.Disk) Finding {
	const fix = "free some space, or put -root_dir on a larger disk"
	text := fmt.Sprintf("%d MiB free, %.0f%% in use", disk.Available>>20, disk.Percent())
	switch {
	case disk.Available < leastSpace:
		return Finding{Failure, text, fix}
	case disk.Available < littleSpace:
		return Finding{Warning, text, fix}
	}
	return Passed("%s", text)
}
