// Package execkill ends a command inside a container, with all that it started,
// from the host: no runtime has a call for that.
package execkill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"podagent/agent/container"
)

// killPasses bounds the chase after a command that forks as it is killed.
const killPasses = 8

// ErrNotSeen means that the command has ended, or runs out of the agent's sight.
var ErrNotSeen = errors.New("its process is not visible in that container")

// process is one on the agent's host.
type process struct {
	parent, session int
	began           Moment
	zombie          bool
}

// InCgroupOf recognises a container's processes: under every cgroup driver,
// their cgroup's path holds its ID.
func InCgroupOf(id container.ID) func(pid int) bool {
	return func(pid int) bool {
		cgroups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
		return err == nil && bytes.Contains(cgroups, []byte(id))
	}
}

// Kill kills the process of an exec and what it started. The engine's
// PIDs may mean other processes here, so only those inside are touched, and
// never mainPID, the container's main process.
func Kill(leader, mainPID int, inside func(pid int) bool) error {
	table, err := readProcesses(inside)
	whole := commandProcesses(leader, mainPID, table)
	if err != nil || len(whole) == 0 {
		return cmp.Or(err, ErrNotSeen)
	}
	orphans := slices.DeleteFunc(slices.Clone(whole), func(pid int) bool { return pid == leader || slices.Contains(whole, table[pid].parent) })
	killChildrenFirst(append([]int{leader}, orphans...), inside)
	// What is left had no time, or was orphaned meanwhile.
	killed := map[int]bool{}
	for range killPasses {
		table, err := readProcesses(inside)
		if err != nil {
			return err
		}
		before := len(killed)
		for _, pid := range commandProcesses(leader, mainPID, table) {
			if !killed[pid] {
				killed[pid] = true
				err = errors.Join(err, killIf(pid, inside))
			}
		}
		if err != nil {
			return err
		}
		if len(killed) == before {
			break
		}
	}
	return nil
}

// KillAll kills whatever is still inside a container that is gone.
func KillAll(inside func(pid int) bool) error {
	table, err := readProcesses(inside)
	for pid := range table {
		err = errors.Join(err, killIf(pid, inside))
	}
	return err
}

// commandProcesses picks, from a container's processes, the leader, its session
// (which keeps orphans) and their descendants (which may have left it).
func commandProcesses(leader, mainPID int, table map[int]process) []int {
	// Without the main process in sight, the engine's PIDs are not this host's.
	main, ok := table[mainPID]
	if !ok || leader == mainPID || leader == main.session {
		return nil
	}
	// An exec is started from outside.
	if root, ok := table[leader]; ok {
		if _, startedInside := table[root.parent]; startedInside {
			return nil
		}
	}
	var pids []int
	for pid := range table {
		// The count guards against a loop in a table that was read over time.
		for ancestor, steps := pid, 0; steps < len(table); steps++ {
			found, ok := table[ancestor]
			if !ok {
				break
			}
			if ancestor == leader || found.session == leader {
				pids = append(pids, pid)
				break
			}
			ancestor = found.parent
		}
	}
	return pids
}

// killIf takes a handle on the process before it checks, so that the PID
// cannot pass to another process in between.
func killIf(pid int, inside func(pid int) bool) error {
	handle, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer handle.Release() //nolint:errcheck // It cannot fail on Linux.
	if !inside(pid) {
		return nil
	}
	if err := handle.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func readProcesses(inside func(pid int) bool) (map[int]process, error) {
	pids, err := numbersIn("/proc")
	table := map[int]process{}
	for _, pid := range pids {
		if !inside(pid) {
			continue
		}
		if p, exists := readProcess(pid); exists {
			table[pid] = p
		}
	}
	return table, err
}

func numbersIn(dir string) (numbers []int, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func readProcess(pid int) (p process, exists bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return parseProcess(string(stat))
}

// parseProcess counts the fields of /proc/PID/stat from the end of the name, which may hold anything.
func parseProcess(stat string) (p process, whole bool) {
	const state, parent, session, start = 0, 1, 3, 19
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= start {
		return p, false
	}
	_, err := fmt.Sscan(fields[parent]+" "+fields[session]+" "+fields[start], &p.parent, &p.session, &p.began)
	p.zombie = fields[state] == "Z"
	return p, err == nil
}
