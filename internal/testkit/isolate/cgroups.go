package isolate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is the guest's group in one hierarchy. The guest sees it as the root,
// so all that a runtime creates lies beneath it.
type cgroup struct {
	mountpoint string
	// controllers is empty for v2.
	controllers string
	dir         string
}

type cgroups []cgroup

// findCgroups places a group called name in each mounted hierarchy.
func findCgroups(name string) (cgroups, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(cgroupRoot))
	if err != nil {
		return nil, err
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var groups cgroups
	for _, mount := range mounts {
		if mount.FSType == "cgroup2" {
			// Beneath a group that has processes, v2 would give it no controllers.
			groups = append(groups, cgroup{mount.Mountpoint, "", filepath.Join(mount.Mountpoint, name)})
			continue
		}
		for line := range strings.Lines(string(memberships)) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if controllers := fields[1]; strings.Contains(","+mount.VFSOptions+",", ","+controllers+",") {
				own := strings.TrimPrefix(fields[2], mount.Root)
				groups = append(groups, cgroup{mount.Mountpoint, controllers, filepath.Join(mount.Mountpoint, own, name)})
			}
		}
	}
	return groups, nil
}

func (groups cgroups) create() error {
	for _, group := range groups {
		if err := os.Mkdir(group.dir, 0o755); err != nil {
			return err
		}
		if !slices.Contains(strings.Split(group.controllers, ","), "cpuset") {
			continue
		}
		// A new v1 cpuset is empty, and takes no process.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			inherited, err := os.ReadFile(filepath.Join(filepath.Dir(group.dir), file))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(group.dir, file), inherited, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// enter moves this process into the groups, and makes them the calling thread's root.
func (groups cgroups) enter() error {
	for _, group := range groups {
		if err := join(group.dir); err != nil {
			return err
		}
	}
	return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWCGROUP))
}

func join(dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0)
}

// mount puts the hierarchies where the machine has them, on a fresh /sys.
func (groups cgroups) mount() error {
	if !slices.ContainsFunc(groups, func(group cgroup) bool { return group.mountpoint == cgroupRoot }) {
		if err := mount("tmpfs", cgroupRoot, "mode=755"); err != nil {
			return err
		}
	}
	for _, group := range groups {
		if err := group.mount(); err != nil {
			return err
		}
	}
	return nil
}

func (g cgroup) mount() error {
	if g.controllers == "" {
		// The root must be free of processes to hand its controllers down.
		leaf := filepath.Join(g.mountpoint, "init")
		return errors.Join(mount("cgroup2", g.mountpoint, ""), os.Mkdir(leaf, 0o755), join(leaf))
	}
	if names := strings.Split(filepath.Base(g.mountpoint), ","); len(names) > 1 {
		for _, name := range names {
			if err := os.Symlink(g.mountpoint, filepath.Join(cgroupRoot, name)); err != nil {
				return err
			}
		}
	}
	return mount("cgroup", g.mountpoint, g.controllers)
}

// remove fails while a process is left in a group.
func (groups cgroups) remove() error {
	var failures []error
	for _, group := range groups {
		var dirs []string
		_ = filepath.WalkDir(group.dir, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir():
				dirs = append(dirs, path)
			case entry.Name() == "freezer.state":
				// On v1 a frozen process does not die.
				_ = os.WriteFile(path, []byte("THAWED"), 0)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			if err := unix.Rmdir(dir); err != nil {
				failures = append(failures, fmt.Errorf("cannot remove the cgroup %s: %w", dir, err))
				break
			}
		}
	}
	return errors.Join(failures...)
}
