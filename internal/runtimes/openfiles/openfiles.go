// Package openfiles decides a container's limit of open files.
//
// Containers inherit it from containerd, whose unit has set none since 2.0. That
// leaves them systemd's soft limit of 1,024, where they used to have a million.
package openfiles

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"podagent/agent/container"
	"podagent/internal/runtimes/execkill"
)

const (
	// systemDefault is the soft limit that nobody has chosen.
	systemDefault = 1024
	// usual is what engines and Kubernetes distributions have long given. Above
	// it, programs that close every descriptor take minutes to start.
	usual = 1 << 20

	execPatience = 10 * time.Second
)

// Limit is RLIMIT_NOFILE.
type Limit struct{ Soft, Hard uint64 }

// Raised is what a container gets in place of an inherited l. The hard limit
// stays, since an engine may lack the privilege to raise it.
func (l Limit) Raised() Limit {
	if l.Soft == systemDefault {
		l.Soft = min(l.Hard, usual)
	}
	return l
}

// Inherited returns the limit of a sandbox's process, which changes none. It is
// not known if pid means another process here, as with an agent in a container.
func Inherited(sandbox container.ID, pid int) (limit Limit, known bool) {
	if pid <= 0 || !execkill.InCgroupOf(sandbox)(pid) {
		return Limit{}, false
	}
	awaitExec(pid)
	return Of(pid)
}

// awaitExec covers the moment after a start in which the process is still runc, which has raised its own limit.
func awaitExec(pid int) {
	for deadline := time.Now().Add(execPatience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); !bytes.HasPrefix(name, []byte("runc:[")) {
			return
		}
	}
}

// Of reads /proc, since prlimit tells nothing of another user's process without CAP_SYS_RESOURCE.
func Of(pid int) (limit Limit, known bool) {
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	_, row, _ := bytes.Cut(table, []byte("Max open files"))
	_, err := fmt.Sscan(string(row), &limit.Soft, &limit.Hard)
	return limit, err == nil
}
