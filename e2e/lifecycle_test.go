//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The tests here bound times from below only, which no load can break.

func TestSleepHooksAndGracePeriod(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	n.Apply(n.pod("web", spec("terminationGracePeriodSeconds: 5", host.volumes(), containers(
		demo("hooked", "on-term /host/hooked stopped -- sleep", mountHost,
			"lifecycle: {postStart: {sleep: {seconds: 3}}, preStop: {sleep: {seconds: 2}}}"),
		demo("stubborn", "ignore-term -- touch /host/deaf -- sleep", mountHost)))))
	status := n.Status("web")
	start := func(name string) time.Time { return named(status, name).State.Running.StartedAt.Time }
	if gap := start("stubborn").Sub(start("hooked")); gap < 3*time.Second {
		t.Errorf("the next container waited %v for the postStart hook", gap)
	}

	n.run("web/stubborn", "await", "/host/deaf")
	host.write("asked", "")
	asked := time.Now()
	// Shorter than the default grace period.
	n.Call(http.StatusOK, "DELETE", "/pods/default/web?wait=29s", "")
	if took := time.Since(asked); took < 5*time.Second {
		t.Errorf("killed after %v", took)
	}
	written := func(name string) time.Time {
		info, err := os.Stat(host.join(name))
		n.Must(err)
		return info.ModTime()
	}
	// File times are as coarse as the kernel's tick.
	if delay := written("hooked").Sub(written("asked")); delay < 2*time.Second-50*time.Millisecond {
		t.Errorf("the preStop hook held the signal back for %v", delay)
	}
}

func TestActiveDeadline(t *testing.T) {
	n := startNode(t)
	posted := time.Now()
	n.Post(n.pod("late", spec("activeDeadlineSeconds: 5", containers(demo("c", "sleep")))) +
		n.pod("stuck", spec("activeDeadlineSeconds: 5", initContainers(demo("init", "sleep")), containers(demo("c", "sleep")))) +
		n.pod("timely", spec("activeDeadlineSeconds: 3600", containers(demo("c", "sleep")))))

	expect(n, "reason", n.awaitPhase("late", corev1.PodFailed).Reason, "DeadlineExceeded")
	// The start time is kept in whole seconds.
	if took := time.Since(posted); took < 4*time.Second {
		t.Errorf("failed after %v", took)
	}
	expect(n, "reason", n.awaitPhase("stuck", corev1.PodFailed).Reason, "DeadlineExceeded")
	n.awaitStopped("late")
	n.awaitStopped("stuck")

	n.crashAndStart()
	n.crash("timely", "c")
	status := n.Status("late")
	expect(n, "under a new agent", string(status.Phase)+" "+status.Reason, "Failed DeadlineExceeded")
	expect(n, "running", len(n.podContainers("late", isRunning)), 0)
}

func TestTerminationMessages(t *testing.T) {
	n := startNode(t)
	const fallback = "terminationMessagePolicy: FallbackToLogsOnError"
	n.Post(n.pod("job", spec("restartPolicy: Never", containers(
		demo("usual", "write /dev/termination-log done", "securityContext: {runAsUser: 1000, readOnlyRootFilesystem: true}"),
		demo("moved", "echo noise -- write /tmp/why broken -- exit 2", "terminationMessagePath: /tmp/why", fallback),
		demo("logged", "lines 200 -- exit 3", fallback),
		demo("fine", "echo noise", fallback),
		demo("silent", "echo noise -- exit 4"),
		demo("long", "write /dev/termination-log "+strings.Repeat("x", 5000))))))

	check := func() {
		t.Helper()
		status := n.awaitPhase("job", corev1.PodFailed)
		message := func(name string) string {
			end := named(status, name).State.Terminated
			if end == nil {
				t.Fatalf("%s has not ended: %+v", name, status)
			}
			return end.Message
		}
		for name, want := range map[string]string{"usual": "done\n", "moved": "broken\n", "fine": "", "silent": ""} {
			expect(n, name, message(name), want)
		}
		if tail := message("logged"); !strings.HasPrefix(tail, "line 121\n") || !strings.HasSuffix(tail, "line 200\n") {
			t.Errorf("want the last 80 lines of the log: %q", tail)
		}
		if size := len(message("long")); size < 1024 || size > 4096 {
			t.Errorf("a long message was cut to %d bytes", size)
		}
	}
	check()
	n.crashAndStart()
	check()
}

func TestOOMKilledIsTheLastState(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	n.Apply(n.pod("web", spec(host.volumes(), containers(demo("c",
		"await /host/go -- rm /host/go -- write /dev/termination-log greedy -- alloc 256 -- sleep", mountHost, "resources: {limits: {memory: 32Mi}}")))))
	first := named(n.Status("web"), "c")
	expect(n, "last state", state(first.LastTerminationState), "none")

	host.write("go", "")
	second := named(n.Await("web", "restarts", func(s corev1.PodStatus) bool { return s.Reason == "" && named(s, "c").RestartCount == 1 }), "c")
	expect(n, "last state", state(second.LastTerminationState), "terminated OOMKilled 137")
	last := second.LastTerminationState.Terminated
	if last == nil || last.Message != "greedy\n" || last.ContainerID != first.ContainerID ||
		!last.StartedAt.Equal(&first.State.Running.StartedAt) || last.FinishedAt.Before(&last.StartedAt) {
		t.Errorf("last state: %+v", last)
	}

	third := named(n.crash("web", "c"), "c")
	expect(n, "last state after a plain kill", state(third.LastTerminationState), "terminated Error 137")
	expect(n, "its message", third.LastTerminationState.Terminated.Message, "")
}

// cgroup reads a container's own setting, from the file of cgroup v1 or else that of v2.
func (n *node) cgroup(target, v1, v2 string) string {
	n.Helper()
	if got := n.Try("GET", "/run/"+target+"?cmd=/demo+cat+/sys/fs/cgroup/"+v1, ""); got.Status == http.StatusOK {
		return strings.TrimSpace(got.Body)
	}
	return strings.Fields(n.run(target, "cat", "/sys/fs/cgroup/"+v2))[0]
}

func TestResourcesClassesAndConditions(t *testing.T) {
	n := startNode(t)
	n.Apply(n.simple("guaranteed", "resources: {limits: {cpu: 500m, memory: 64Mi}}") +
		n.simple("burstable", "resources: {requests: {cpu: 100m, memory: 32Mi}}") + n.simple("besteffort"))

	expect(n, "memory limit", n.cgroup("guaranteed/c", "memory/memory.limit_in_bytes", "memory.max"), "67108864")
	expect(n, "CPU quota", n.cgroup("guaranteed/c", "cpu/cpu.cfs_quota_us", "cpu.max"), "50000")
	if quota := n.cgroup("burstable/c", "cpu/cpu.cfs_quota_us", "cpu.max"); quota != "-1" && quota != "max" {
		t.Errorf("a request gave the quota %s", quota)
	}

	var weights []int
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSBestEffort, corev1.PodQOSBurstable, corev1.PodQOSGuaranteed} {
		name := strings.ToLower(string(class))
		expect(n, "QoS class", n.Status(name).QOSClass, class)
		weights = append(weights, decode[int](n, n.cgroup(name+"/c", "cpu/cpu.shares", "cpu.weight")))
	}
	// With no request a container has the runtime's default, which is one core's weight.
	if weights[1] >= weights[2] || weights[2] >= weights[0] {
		t.Errorf("CPU weights for requests of 0, 100m and 500m: %v", weights)
	}

	status := n.Status("besteffort")
	for _, kind := range []corev1.PodConditionType{
		corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
	} {
		expect(n, string(kind), condition(status, kind), corev1.ConditionTrue)
	}
	for _, condition := range status.Conditions {
		expect(n, string(condition.Type)+" lacks a time", condition.LastTransitionTime.IsZero(), false)
	}
}
