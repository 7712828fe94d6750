package stats

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/cgroups"

	"podagent/agent/container"
)

// unified is the name of the cgroup v2 hierarchy among those of v1 controllers.
const unified = ""

// ownCgroups returns the container's cgroup in each hierarchy that has one. It
// fails unless the PID really is the container's: the process may have exited
// and its PID been reused, or the PID may be of another namespace or machine.
func (h *host) ownCgroups(process Process) (map[string]string, error) {
	all, err := cgroups.ParseCgroupFile(h.path("proc", strconv.Itoa(process.PID), "cgroup"))
	if err != nil {
		return nil, err
	}
	own := map[string]string{}
	for controller, path := range all {
		if cgroup, found := cutAfterID(path, process.ID); found {
			own[controller] = cgroup
		}
	}
	if len(own) == 0 {
		return nil, fmt.Errorf("process %d is not the container's: %w", process.PID, os.ErrNotExist)
	}
	return own, nil
}

// cutAfterID ends a cgroup path at the element that names the container, as
// <id> or <prefix>-<id>.scope. An init system in the container moves its
// process further down.
func cutAfterID(cgroup string, id container.ID) (string, bool) {
	elements := strings.Split(cgroup, "/")
	for i, element := range elements {
		prefix, found := strings.CutSuffix(strings.TrimSuffix(element, ".scope"), string(id))
		if found && id != "" && (prefix == "" || strings.HasSuffix(prefix, "-") || strings.HasSuffix(prefix, ":")) {
			return strings.Join(elements[:i+1], "/"), true
		}
	}
	return "", false
}

// locate returns the directories of the container's cgroup, by controller for
// v1 and under unified for v2. A v1 controller that gives the container no
// cgroup of its own is left out, as its figures would be those of others.
func (h *host) locate(process Process) (map[string]string, error) {
	own, err := h.ownCgroups(process)
	if err != nil {
		return nil, err
	}
	controllers := []string{unified}
	if _, v1 := own["cpuacct"]; v1 {
		controllers = []string{"cpuacct", "cpu", "memory", "blkio"}
	} else if _, v2 := own[unified]; !v2 {
		return nil, fmt.Errorf("no cgroup counts the CPU time of process %d", process.PID)
	}
	mounts, err := h.mounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	dirs := map[string]string{}
	for _, controller := range controllers {
		cgroup, has := own[controller]
		if !has {
			continue
		}
		dir, mounted := mountedAt(mounts, controller, cgroup)
		if !mounted {
			return nil, fmt.Errorf("cgroup %s:%s is not mounted here", controller, cgroup)
		}
		dirs[controller] = h.path(dir)
	}
	return dirs, nil
}

func mountedAt(mounts []*mountinfo.Info, controller, cgroup string) (string, bool) {
	for _, mount := range mounts {
		serves := mount.FSType == "cgroup2"
		if controller != unified {
			serves = slices.Contains(strings.Split(mount.VFSOptions, ","), controller)
		}
		// A mount may show only a subtree, and a cgroup outside the agent's
		// cgroup namespace starts with "/..".
		below, inside := strings.CutPrefix(cgroup, strings.TrimSuffix(mount.Root, "/")+"/")
		if serves && inside && filepath.IsLocal(below) {
			return filepath.Join(mount.Mountpoint, below), true
		}
	}
	return "", false
}
