// Package execkill ends a command inside a container, with all that it started,
// from the host: no runtime has a call for that.
package execkill

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"podagent/agent/container"
)

// killPasses bounds the chase after a command that forks as it is killed.
const killPasses = 8

// reapPause is the time that a parent gets to collect a killed child.
const reapPause = 20 * time.Millisecond

// ErrNotSeen means that the command has ended, or runs out of the agent's sight.
var ErrNotSeen = errors.New("its process is not visible in that container")

// process is a live process on the agent's host.
type process struct {
	parent, session int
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
	if killChildrenFirst(leader, mainPID, inside) {
		return nil
	}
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
	if len(killed) == 0 {
		return ErrNotSeen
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

// killChildrenFirst lets each parent collect its children. Orphans would stay
// as zombies under a main process that does not reap. It reports whether that
// has ended the whole command.
func killChildrenFirst(leader, mainPID int, inside func(pid int) bool) bool {
	killed := false
	for range killPasses {
		table, err := readProcesses(inside)
		pids := commandProcesses(leader, mainPID, table)
		if err != nil || len(pids) == 0 {
			return killed && err == nil
		}
		for _, pid := range pids {
			if !slices.ContainsFunc(pids, func(other int) bool { return table[other].parent == pid }) {
				killed = killIf(pid, inside) == nil || killed
			}
		}
		time.Sleep(reapPause)
	}
	return false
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
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	table := map[int]process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !inside(pid) {
			continue
		}
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil {
			table[pid] = parseProcess(string(status))
		}
	}
	return table, nil
}

// parseProcess reads /proc/PID/status, whose NS lines go from the reader's PID
// namespace to the process's own.
func parseProcess(status string) (p process) {
	for line := range strings.Lines(status) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		switch fields[0] {
		case "PPid:":
			p.parent, _ = strconv.Atoi(fields[1])
		case "NSsid:":
			p.session, _ = strconv.Atoi(fields[1])
		}
	}
	return p
}
