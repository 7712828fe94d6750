package critools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"podagent/agent/container"
	"podagent/internal/runtimes/outcome"
)

// checkContainer refuses what a runtime would let pass, or notice only at the
// start, when the container that this one replaces has been stopped.
func (r *Runtime) checkContainer(ctx context.Context, config container.Config) error {
	if !isFileName(string(config.Pod.UID)) || !isFileName(config.Meta.Name) {
		return errors.New("its name and its pod's UID must be fit to name a file")
	}
	for _, mount := range config.Mounts {
		// containerd would make up a directory.
		if _, err := os.Stat(mount.HostPath); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot mount %q: it does not exist", mount.HostPath)
		}
	}
	for _, device := range config.Devices {
		if info, err := os.Stat(device.HostPath); err != nil {
			return fmt.Errorf("cannot use the device: %w", err)
		} else if info.Mode()&fs.ModeDevice == 0 {
			return fmt.Errorf("cannot use %q: it is not a character or block device", device.HostPath)
		}
	}
	if path := config.Security.SeccompProfile; path != "" && !config.Security.Privileged {
		if err := checkSeccompProfile(path); err != nil {
			return fmt.Errorf("cannot use the seccomp profile %q: %w", path, err)
		}
	}
	return r.checkLimits(ctx, config.Resources)
}

func isFileName(name string) bool {
	return filepath.IsLocal(name) && name != "." && !strings.Contains(name, "/")
}

func (r *Runtime) checkLimits(ctx context.Context, limits container.Resources) error {
	if limits.MemoryLimit == 0 && limits.CPULimit == 0 && limits.CPUShares == 0 {
		return nil
	}
	host, err := r.readConfig(ctx)
	if err != nil {
		return err
	}
	// An agent in a container may see no cgroups at all; then the runtime decides.
	mounted, _ := os.ReadDir(r.cgroupRoot)
	lacks := func(controller, v1File string) bool { return len(mounted) > 0 && !r.hasController(controller, v1File) }
	switch {
	case host.withoutCgroups:
		return outcome.CannotEnforce("limits", "take disable_cgroup out of containerd's config.toml")
	case limits.MemoryLimit > 0 && lacks("memory", "memory.limit_in_bytes"):
		return outcome.CannotEnforce("a memory limit", "boot with cgroup_enable=memory")
	case limits.CPULimit > 0 && lacks("cpu", "cpu.cfs_quota_us"):
		return outcome.CannotEnforce("a CPU limit", "enable the cpu cgroup with CFS quotas")
	case limits.CPUShares > 0 && lacks("cpu", "cpu.shares"):
		return outcome.CannotEnforce("a CPU weight", "enable the cpu cgroup")
	}
	return nil
}

// hasController looks in cgroup v2, or else for v1File, unless that is empty.
func (r *Runtime) hasController(name, v1File string) bool {
	if all, err := os.ReadFile(filepath.Join(r.cgroupRoot, "cgroup.controllers")); err == nil || v1File == "" {
		return slices.Contains(strings.Fields(string(all)), name)
	}
	_, err := os.Stat(filepath.Join(r.cgroupRoot, name, v1File))
	return err == nil
}
