// Package oomkill tells from the kernel's log whether a container ran out of
// memory. An engine's own notice races with the exit, and is often lost.
package oomkill

import (
	"os"
	"strings"
	"sync"
	"time"

	"podagent/agent/container"
	"podagent/internal/common/bounded"
)

const (
	exitSIGKILL = 128 + 9
	// idLength is that of every engine's IDs. A shorter one could be part of any cgroup's name.
	idLength   = 64
	foreignPID = -1

	// aftermath is how long after a kill in a container its failure is put down to that.
	aftermath = 30 * time.Second
	// coincidence is how close to an exit a kill must be when only the time links the two.
	coincidence = 2 * time.Second
)

// Detector corrects the reasons in a runtime's statuses. The zero value is ready,
// and safe for concurrent use.
type Detector struct {
	// pids has the main process of each running container, which an engine forgets at the exit.
	pids bounded.Map[container.ID, int]
}

// Review wants to see every status. It reads nothing unless the container has failed.
func (d *Detector) Review(status container.Status) container.Status {
	if status.State != container.StateExited {
		if status.PID != 0 {
			d.pids.Put(status.ID, asLogged(status.PID))
		}
		return status
	}
	pid, _ := d.pids.Delete(status.ID)
	if len(status.ID) == idLength && (status.Reason == container.ReasonError || status.Reason == container.ReasonOOMKilled) {
		status.Reason = reasonFor(status, pid, machineLog.kills())
	}
	return status
}

// reasonFor judges a container that has failed. pid is zero if it was never seen to run.
func reasonFor(status container.Status, pid int, kills []kill) string {
	killed := status.ExitCode == exitSIGKILL
	var survived, unexplained bool
	for _, k := range kills {
		named, lead := strings.Contains(k.cgroup, string(status.ID)), status.FinishedAt.Sub(k.at)
		switch {
		case named && (k.pid == pid || lead <= aftermath):
			return container.ReasonOOMKilled
		case named:
			survived = true
		case k.cgroup != "" || k.at.Before(status.CreatedAt) || lead < -coincidence:
			// It was another's.
		case killed && (k.pid == pid || pid == 0 && lead <= coincidence):
			return container.ReasonOOMKilled
		case lead <= aftermath:
			unexplained = true
		}
	}
	// An engine remembers a kill for as long as the container runs. Silence in the
	// log does not refute it, though: the container may run on another kernel.
	if survived && !unexplained {
		return container.ReasonError
	}
	return status.Reason
}

// asLogged gives a PID that matches no kill where processes have other numbers than the kernel logs.
func asLogged(pid int) int {
	if inInitialPIDNamespace() {
		return pid
	}
	return foreignPID
}

var inInitialPIDNamespace = sync.OnceValue(func() bool {
	name, _ := os.Readlink("/proc/self/ns/pid")
	return name == "pid:[4026531836]"
})
