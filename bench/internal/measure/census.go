package measure

import (
	"fmt"
	"slices"
	"strings"

	"podagent/bench/internal/proc"
)

// census is the IDs of a contender's processes. They are known by their names,
// so that nothing rests on what the contender reports.
type census struct {
	programs, sandboxes []int
	// monitors are what a runtime keeps beside each container or pod.
	monitors []int
	// daemons are the runtime's: containerd, or dockerd with its containerd.
	daemons []int
}

func (t *turn) census() (census, error) {
	all, err := proc.List()
	named := func(names ...string) []int {
		return all.PIDs(func(p proc.Process) bool {
			return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(p.Name, name) }) &&
				!slices.ContainsFunc(t.earlier, func(earlier proc.Process) bool { return earlier.PID == p.PID })
		})
	}
	return census{
		programs:  named("demo"),
		sandboxes: named("sandbox", "catatonit"),
		monitors:  named("containerd-shim", "conmon", "aardvark-dns"),
		daemons: all.PIDs(func(p proc.Process) bool {
			return p.PID == t.RuntimePID || p.Parent == t.RuntimePID && p.Name == "containerd"
		}),
	}, err
}

// undisturbed fails work unless all the pods ran throughout it, with no restart.
func (t *turn) undisturbed(pods int, work func(census) error) error {
	before, err := t.census()
	if err != nil {
		return err
	}
	if len(before.programs) != pods {
		return fmt.Errorf("%d containers run, not %d", len(before.programs), pods)
	}
	if err := work(before); err != nil {
		return err
	}
	after, err := t.census()
	if err == nil && !slices.Equal(before.programs, after.programs) {
		return fmt.Errorf("containers were stopped or restarted: their processes were %v, and are %v", before.programs, after.programs)
	}
	return err
}
