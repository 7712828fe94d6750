//go:build e2e

package critools

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/critools/internal/logfile"
	"podagent/internal/runtimes/execkill"
	"podagent/internal/testkit"
)

func TestFollowAcrossRotations(t *testing.T) {
	t.Parallel()
	r := onContainerd(t, testkit.ContainerdSocket(t))
	// The rotations are made here, at known points.
	r.stopLogManager()
	r.logManager.Wait()
	const lines = logLimit / 40
	id := startDemo(t, r, must(r.RunPod(t.Context(), webConfig()))(t), fmt.Sprintf("lines %d -- await /tmp/0 -- lines %[1]d -- await /tmp/1 -- echo end", lines))
	stream := must(r.Logs(t.Context(), id, container.LogOptions{Follow: true}))(t)
	defer stream.Close()
	reader := bufio.NewReader(stream)
	for round := range 2 {
		for n := 1; n <= lines; n++ {
			if line := must(reader.ReadString('\n'))(t); line != fmt.Sprintln("line", n) {
				t.Fatalf("round %d: got %q in place of line %d", round, line, n)
			}
		}
		if _, rotated := r.rotateLogs(t.Context(), nil); !rotated || len(logfile.Due(logRoot(r.options.Owner), 0)) > 0 {
			t.Fatalf("round %d: the log was not begun anew", round)
		}
		// The command may end with the container, before it can report.
		_, _ = r.Exec(t.Context(), id, []string{"/demo", "touch", fmt.Sprint("/tmp/", round)}, 0)
	}
	if rest := must(io.ReadAll(reader))(t); string(rest) != "end\n" {
		t.Errorf("at the end: %q", rest)
	}
	if files := must(os.ReadDir(logDir(r.options.Owner, web.UID)))(t); len(files) != 2 {
		t.Errorf("files: %v", files)
	}
}

func killAndAwait(t *testing.T, r *Runtime, stream *eventStream, sandbox, id container.ID) {
	t.Helper()
	check(t, syscall.Kill(must(r.ContainerStatus(t.Context(), id))(t).PID, syscall.SIGKILL))
	awaitEvent(t, stream, id, func() bool { return must(r.ContainerStatus(t.Context(), id))(t).ExitCode == 137 })
	check(t, syscall.Kill(must(r.SandboxStatus(t.Context(), sandbox))(t).PID, syscall.SIGKILL))
	awaitEvent(t, stream, sandbox, func() bool { return must(r.SandboxStatus(t.Context(), sandbox))(t).State == container.StateExited })
}

func pidfds(t *testing.T, pid int) (count int) {
	for _, path := range must(filepath.Glob("/proc/self/fdinfo/*"))(t) {
		if info, _ := os.ReadFile(path); strings.Contains(string(info), fmt.Sprintf("\nPid:\t%d\n", pid)) {
			count++
		}
	}
	return count
}

func TestRestartOfTheRuntime(t *testing.T) {
	t.Parallel()
	containerd := testkit.StartContainerd(t)
	r := onContainerd(t, containerd.Socket())
	stream := subscribe(t, r)
	sandbox := must(r.RunPod(t.Context(), webConfig()))(t)
	id := startDemo(t, r, sandbox, "sleep")
	before := must(r.ContainerStatus(t.Context(), id))(t)
	testkit.Eventually(t, "the process is watched", func() bool { return pidfds(t, before.PID) == 1 })

	containerd.Stop(syscall.SIGKILL)
	<-stream.ctx.Done()
	wantError(t, failure(stream.Next()), container.ErrUnavailable, "")
	wantError(t, failure(r.ListPods(t.Context(), "")), container.ErrUnavailable, "")
	testkit.Eventually(t, "the pidfd is closed", func() bool { return pidfds(t, before.PID) == 0 })
	check(t, containerd.Start())
	testkit.Eventually(t, "the connection is back", func() bool { return failure(r.Version(t.Context())) == nil })
	if after := must(r.ContainerStatus(t.Context(), id))(t); after != before {
		t.Errorf("got %+v, want %+v", after, before)
	}

	// An agent that has started none of them watches them too.
	adopter := open(t, r.options)
	stream = subscribe(t, adopter)
	testkit.Eventually(t, "the process is watched again", func() bool { return pidfds(t, before.PID) == 1 })
	killAndAwait(t, adopter, stream, sandbox, id)
}

func TestPortOfADeadSandboxIsTakenOver(t *testing.T) {
	t.Parallel()
	r := onContainerd(t, testkit.ContainerdSocket(t))
	stream, port := subscribe(t, r), testkit.FreePort(t)
	config := webConfig(container.PortMapping{HostPort: int32(port), ContainerPort: 7000})
	dead := must(r.RunPod(t.Context(), config))(t)
	killAndAwait(t, r, stream, dead, startDemo(t, r, dead, "sleep"))

	startDemo(t, r, must(r.RunPod(t.Context(), config))(t), "tcp-echo :7000")
	if left := must(r.ownSandbox(t.Context(), dead))(t).GetNetwork().GetIp(); left != "" {
		t.Errorf("the dead sandbox keeps %s, and its rules", left)
	}
	testkit.Eventually(t, "the port answers", func() bool {
		connection, err := net.DialTimeout("tcp", fmt.Sprint("127.0.0.1:", port), time.Second)
		return err == nil && connection.Close() == nil
	})
}

func TestPortOfAStrangersSandbox(t *testing.T) {
	t.Parallel()
	r := onContainerd(t, testkit.ContainerdSocket(t))
	port := container.PortMapping{HostPort: int32(testkit.FreePort(t)), ContainerPort: 53, Protocol: corev1.ProtocolUDP}
	runStranger(t, r, port)
	wantError(t, failure(r.RunPod(t.Context(), webConfig(port))), nil, `of pod "stranger"`)
}

func TestPullIsFollowedAndGivenUpWhenItStalls(t *testing.T) {
	t.Parallel()
	r := onContainerd(t, testkit.StartContainerd(t).Socket())
	// containerd writes a download down in pieces of this size.
	const piece = 1 << 20
	image := testkit.StartRegistry(t, false, func(w http.ResponseWriter, request *http.Request, blob []byte) {
		_, _ = w.Write(blob[:min(len(blob), piece)])
		if w.(http.Flusher).Flush(); len(blob) > piece {
			<-request.Context().Done()
		}
	}) + "/app:1"
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var moved atomic.Bool
	go r.followDownloads(ctx, 20*time.Millisecond, func() { moved.Store(true) })
	result := make(chan error, 1)
	go func() { result <- r.PullImage(ctx, image, &container.Login{}, nil) }()
	testkit.Eventually(t, "progress is seen", moved.Load)
	cancel()
	wantError(t, <-result, context.Canceled, "")

	impatient := open(t, Options{Endpoint: r.socket, Owner: t.TempDir(), Timeout: 500 * time.Millisecond})
	wantError(t, impatient.PullImage(t.Context(), image, &container.Login{}, nil), nil, "no sign of progress")
}

func TestAbandonedCommandSparesItsTwin(t *testing.T) {
	t.Parallel()
	r := onContainerd(t, testkit.ContainerdSocket(t))
	id := startDemo(t, r, must(r.RunPod(t.Context(), webConfig()))(t), "sleep")
	command, mainPID := []string{"/demo", "await", "/tmp/never"}, must(r.ContainerStatus(t.Context(), id))(t).PID
	await := func(what string, condition func(found []int) bool) (found []int) {
		t.Helper()
		testkit.Eventually(t, what, func() bool {
			calls := execkill.Calls{Command: command, Count: 2, Until: execkill.Now()}
			found = execkill.Find(calls, func() []execkill.Calls { return nil }, mainPID, execkill.InCgroupOf(id))
			return condition(found) && !slices.ContainsFunc(found, func(pid int) bool {
				line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
				return !strings.HasPrefix(string(line), command[0])
			})
		})
		return found
	}
	awaitCount := func(want int) []int {
		t.Helper()
		return await(fmt.Sprint(want, " of them run"), func(found []int) bool { return len(found) == want })
	}
	begin := func() (abandon func()) {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- r.ExecStream(ctx, id, command, container.Streams{}) }()
		return func() {
			cancel()
			wantError(t, <-result, context.Canceled, "")
		}
	}
	abandonFirst := begin()
	first := awaitCount(1)[0]
	abandonSecond := begin()
	second := slices.DeleteFunc(awaitCount(2), func(pid int) bool { return pid == first })[0]
	abandonFirst()
	// The agent cannot tell which process is whose. containerd 2 can, and ends the first by itself.
	await("the second goes on", func(found []int) bool { return slices.Contains(found, second) })
	abandonSecond()
	awaitCount(0)
}
