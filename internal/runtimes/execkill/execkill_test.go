package execkill

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"podagent/agent/container"
	"podagent/internal/host/osthread"
	"podagent/internal/testkit"
)

func TestCommandProcesses(t *testing.T) {
	table := map[int]process{
		10: {parent: 5, session: 10},
		11: {parent: 10, session: 11},
		20: {parent: 5, session: 20},  // an exec
		21: {parent: 20, session: 21}, // its child, in a session of its own
		22: {parent: 10, session: 20}, // its orphan
		23: {parent: 22, session: 23},
		30: {parent: 5, session: 30}, // another exec
		41: {parent: 10, session: 40},
		50: {parent: 51}, 51: {parent: 50},
	}
	for leader, want := range map[int][]int{20: {20, 21, 22, 23}, 30: {30}, 40: {41}, 10: nil, 11: nil, 5: nil, 99: nil} {
		got := commandProcesses(leader, 10, table)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("leader %d: got %v, want %v", leader, got, want)
		}
	}
	if got := commandProcesses(20, 99, table); got != nil {
		t.Errorf("with the main process out of sight: got %v", got)
	}
}

func TestParseProcess(t *testing.T) {
	got, whole := parseProcess("10 (a) S 9 (b) Z 5 8 10 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 777 2535424 200\n")
	if want := (process{parent: 5, session: 10, began: 777, zombie: true}); got != want || !whole {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if _, whole := parseProcess(""); whole {
		t.Error("a process that is gone is read")
	}
}

func TestKillCommand(t *testing.T) {
	main := exec.CommandContext(t.Context(), "sleep", "60")
	if err := main.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = main.Wait() })
	// A variable stands in for the container's cgroup.
	mark := "KILL_TEST=" + rand.Text()
	inside := func(pid int) bool {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return bytes.Contains(environment, []byte(mark)) || pid == main.Process.Pid
	}
	command := exec.Command("sh", "-c", "(sleep 60 &); sleep 60 & echo ready; wait")
	command.Env = append(os.Environ(), mark)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := command.StdoutPipe()
	if err = errors.Join(err, command.Start()); err != nil {
		t.Fatal(err)
	}
	defer command.Wait() //nolint:errcheck // It is killed.
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}

	elsewhere := InCgroupOf(container.ID(strings.Repeat("e", 64)))
	if err := Kill(command.Process.Pid, main.Process.Pid, elsewhere); !errors.Is(err, ErrNotSeen) {
		t.Errorf("a process outside the container: %v", err)
	}
	// A process in the middle of an exec shows no environment, so try until
	// the pipe has no writer left.
	closed := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, output)
		close(closed)
	}()
	for deadline := time.After(30 * time.Second); ; {
		err := Kill(command.Process.Pid, main.Process.Pid, inside)
		select {
		case <-closed:
			return
		case <-deadline:
			t.Fatalf("a process survived; last error: %v", err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func TestKillLeavesNoOrphans(t *testing.T) {
	// The test stands in for a main process that does not reap.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	defer unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) //nolint:errcheck // It was just set.
	main := exec.CommandContext(t.Context(), "sleep", "60")
	if err := main.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = main.Wait() })
	for _, script := range []string{
		"while :; do sleep 60; done",
		"while :; do env true; done",
		"while :; do sleep 60 | cat | cat; done",
		"while :; do x=$(sh -c 'while :; do sleep 60; done'); done",
		"while :; do sleep 60 & sleep 60 & wait; done",
	} {
		command := exec.Command("sh", "-c", script)
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		leader := command.Process.Pid
		inside := func(pid int) bool {
			session, _ := unix.Getsid(pid)
			return session == leader || pid == main.Process.Pid
		}
		testkit.Eventually(t, "it has a child", func() bool { return len(childrenOf(leader)) > 0 })
		if err := Kill(leader, main.Process.Pid, inside); err != nil {
			t.Fatal(err)
		}
		_ = command.Wait()
		if left, _ := readProcesses(inside); len(left) != 1 {
			t.Errorf("%s: beside %d there are %v", script, main.Process.Pid, left)
		}
	}
}

// A tracer that stays keeps a dead process from its parent, and so its container from stopping.
func TestAThreadThatStillTracesEnds(t *testing.T) {
	var threads []int
	for range 50 {
		_ = osthread.Disposable(func() error {
			threads = append(threads, unix.Gettid())
			return nil
		})
	}
	testkit.Eventually(t, "they have all ended", func() bool {
		return !slices.ContainsFunc(threadsOf(os.Getpid()), func(tid int) bool { return slices.Contains(threads, tid) })
	})
}
