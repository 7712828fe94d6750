package memorylow

import (
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"podagent/agent/container"
)

const unlimited = math.MaxUint64

// tree is a cgroup v2 hierarchy. Cgroups are named by their path from its root.
type tree struct {
	proc, mount string
	notes       notes
	// setUnit is nil without systemd.
	setUnit func(unit string, low uint64) error
}

// parentOfProtected returns "" unless pid is in the container's cgroup, and that has a request.
func (t *tree) parentOfProtected(id container.ID, pid int) string {
	memberships, _ := os.ReadFile(filepath.Join(t.proc, strconv.Itoa(pid), "cgroup"))
	_, cgroup, _ := strings.Cut("\n"+string(memberships), "\n0::")
	cgroup, _, _ = strings.Cut(cgroup, "\n")
	// An init system in the container moves its process further down.
	elements := strings.Split(cgroup, "/")
	own := slices.IndexFunc(elements, func(element string) bool { return strings.Contains(element, string(id)) })
	// A cgroup outside the agent's cgroup namespace starts with "/..".
	if own < 1 || slices.Contains(elements, "..") {
		return ""
	}
	if cgroup = strings.Join(elements[:own+1], "/"); t.low(cgroup) == 0 {
		return ""
	}
	return path.Dir(cgroup)
}

// cover gives a cgroup, and each above it, what its children have together. It
// never goes below what somebody else has set.
func (t *tree) cover(cgroup string) error {
	for ; cgroup != "/"; cgroup = path.Dir(cgroup) {
		dir, current := filepath.Join(t.mount, cgroup), t.low(cgroup)
		last := t.notes.read(dir)
		if last.set != current {
			last.found = current
		}
		wanted := max(t.sumOfChildren(cgroup), last.found)
		if wanted == current {
			continue
		}
		if err := t.set(cgroup, wanted); err != nil {
			return fmt.Errorf("cannot set memory.low of the cgroup %s: %w", cgroup, err)
		}
		t.notes.write(dir, note{found: last.found, set: wanted})
	}
	return nil
}

func (t *tree) sumOfChildren(cgroup string) (sum uint64) {
	entries, _ := os.ReadDir(filepath.Join(t.mount, cgroup))
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		// One that claims everything would have the whole parent protected.
		if low := t.low(path.Join(cgroup, entry.Name())); low != unlimited {
			sum += min(low, math.MaxInt64-sum)
		}
	}
	return sum
}

// low is zero for a cgroup that has gone.
func (t *tree) low(cgroup string) uint64 {
	content, _ := os.ReadFile(filepath.Join(t.mount, cgroup, "memory.low"))
	text := strings.TrimSpace(string(content))
	if text == "max" {
		return unlimited
	}
	low, _ := strconv.ParseUint(text, 10, 64)
	return low
}

// set leaves a unit's files to systemd, which would write over them at its next reload.
func (t *tree) set(cgroup string, low uint64) error {
	if t.setUnit != nil && isUnit(cgroup) {
		return t.setUnit(path.Base(cgroup), low)
	}
	return os.WriteFile(filepath.Join(t.mount, cgroup, "memory.low"), strconv.AppendUint(nil, low, 10), 0)
}
