package execkill

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"podagent/internal/host/osthread"
)

// A process that dies before it has collected its children leaves them to the
// container's main process, which often collects none. But a script that is
// given time to collect one starts the next. So each is held still by ptrace,
// and let on by single system calls until it has no children, and then killed.

const (
	// reapPatience is how long the processes of a command get, in all, to collect their children.
	reapPatience = 2 * time.Second
	stepPause    = 200 * time.Microsecond
	// syscallStop is the signal of a stop at a system call.
	syscallStop = unix.SIGTRAP | 0x80
)

// reaper ends trees of processes from one thread, as ptrace requires.
type reaper struct {
	inside   func(pid int) bool
	deadline time.Time
}

// killChildrenFirst kills the trees below roots, and leaves what it cannot. The
// end of its thread lets go of whatever is still traced.
func killChildrenFirst(roots []int, inside func(pid int) bool) {
	_ = osthread.Disposable(func() error {
		r := reaper{inside: inside, deadline: time.Now().Add(reapPatience)}
		for _, pid := range roots {
			r.end(pid)
		}
		return nil
	})
}

// end returns once pid is dead and left to its parent. Where tracing is refused,
// the process runs freely until it is seen with no children.
func (r reaper) end(pid int) {
	if !r.inside(pid) {
		return
	}
	threads := trace(pid)
	for generations := 0; generations < killPasses && time.Now().Before(r.deadline); time.Sleep(stepPause) {
		still := threads.poll()
		children := childrenOf(pid)
		if len(children) == 0 && still {
			break
		}
		born := false
		for _, child := range children {
			if alive(child) {
				born = true
				r.end(child)
			}
		}
		if born {
			generations++
		}
		if len(children) > 0 {
			threads.step()
		} else {
			threads.interrupt()
		}
	}
	if killIf(pid, r.inside) != nil {
		return
	}
	// Its parent hears of its death only once the tracer has.
	for limit := time.Now().Add(reapPatience / 4); (len(threads) > 0 || alive(pid)) && time.Now().Before(limit); time.Sleep(stepPause) {
		threads.poll()
	}
}

// traced has the state of each thread of one process, by ID.
type traced map[int]threadState

type threadState struct {
	stopped bool
	// signal is what it was about to receive when it stopped.
	signal unix.Signal
}

func trace(pid int) traced {
	threads := traced{}
	for _, tid := range threadsOf(pid) {
		if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(tid), 0, unix.PTRACE_O_TRACESYSGOOD, 0, 0); errno == 0 {
			threads[tid] = threadState{}
		}
	}
	threads.interrupt()
	return threads
}

func (t traced) interrupt() {
	for tid, state := range t {
		if !state.stopped {
			_ = unix.PtraceInterrupt(tid)
		}
	}
}

// poll takes in the stops and deaths, and reports whether no thread runs.
func (t traced) poll() (still bool) {
	still = true
	for tid := range t {
		var status unix.WaitStatus
		changed, err := unix.Wait4(tid, &status, unix.WALL|unix.WNOHANG, nil)
		switch {
		case err != nil, changed != 0 && !status.Stopped():
			delete(t, tid)
			continue
		case changed == 0:
		case status.StopSignal() == syscallStop || status>>16 != 0:
			t[tid] = threadState{stopped: true}
		default:
			t[tid] = threadState{stopped: true, signal: status.StopSignal()}
		}
		still = still && t[tid].stopped
	}
	return still
}

// step lets each stopped thread run until it enters or leaves a system call.
func (t traced) step() {
	for tid, state := range t {
		if state.stopped {
			_ = unix.PtraceSyscall(tid, int(state.signal))
			t[tid] = threadState{}
		}
	}
}

func threadsOf(pid int) []int {
	threads, _ := numbersIn(fmt.Sprintf("/proc/%d/task", pid))
	return threads
}

// childrenOf includes the dead ones that are yet to be collected.
func childrenOf(pid int) (children []int) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		// This kernel keeps no such list.
		all, _ := readProcesses(func(int) bool { return true })
		for child, p := range all {
			if p.parent == pid {
				children = append(children, child)
			}
		}
		return children
	}
	for _, tid := range threadsOf(pid) {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, tid))
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

func alive(pid int) bool {
	p, exists := readProcess(pid)
	return exists && !p.zombie
}
