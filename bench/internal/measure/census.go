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
	// monitors are what a runtime keeps beside each container or pod, the DNS pod too.
	monitors []int
	// daemons are the runtime's: containerd, or dockerd with its containerd.
	daemons []int
}

func (t *turn) census() (census, error) {
	all, err := proc.List()
	added := slices.DeleteFunc(slices.Clone(all), t.earlier.Has)
	return census{
		programs:  named(added, "demo"),
		sandboxes: named(added, "sandbox", "catatonit"),
		monitors:  named(slices.Concat(added, t.System), "containerd-shim", "conmon", "aardvark-dns"),
		daemons: all.PIDs(func(p proc.Process) bool {
			return p.PID == t.RuntimePID || p.Parent == t.RuntimePID && p.Name == "containerd"
		}),
	}, err
}

func named(among proc.Processes, names ...string) []int {
	return among.PIDs(func(p proc.Process) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(p.Name, name) })
	})
}

// dnsServers is empty for all but an agent that runs the network.
func (t *turn) dnsServers() []int { return named(t.System, "podagent-netd") }

// footprint is the server, with the program and the sandbox of its DNS pod.
func (t *turn) footprint() []int {
	return slices.Concat([]int{t.Server.PID()}, t.dnsServers(), named(t.System, "sandbox"))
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
