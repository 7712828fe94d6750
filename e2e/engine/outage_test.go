//go:build e2e

package engine

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit/node"
)

// probed is a pod that one failed liveness probe would restart.
var probed = fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: probed}
spec:
  containers:
  - {name: c, image: %q, livenessProbe: {exec: {command: [/demo, echo]}, periodSeconds: 1, timeoutSeconds: 8, failureThreshold: 1}}
`, image)

// expectServing is for an engine that is away, which no port depends on.
func (r *rig) expectServing() {
	r.Helper()
	for _, name := range []string{"a", "b"} {
		if got, err := r.Fetch("GET", "http://"+r.Status(name).PodIP+":8080", ""); strings.TrimSpace(got.Body) != "Hello from "+name {
			r.Fatalf("%s answers %q, %v", name, got.Body, err)
		}
		for _, port := range []int{serverPort(name), servicePort} {
			if got := r.fetch(port, "/"); !strings.HasPrefix(got, "Hello from ") {
				r.Fatalf("port %d answers %q", port, got)
			}
		}
	}
}

// withProbedPod expects that a fault does not restart a pod with a liveness probe.
func (r *rig) withProbedPod(fault func()) {
	r.Helper()
	r.Apply(probed)
	before := r.running("probed", "c").ID
	fault()
	// A verdict on an earlier probe is out before two more begin.
	r.awaitMoreProbes(2)
	if status := r.AwaitReady("probed").ContainerStatuses[0]; !strings.HasSuffix(status.ContainerID, before) {
		r.Fatalf("the pod was restarted for the engine's fault: %+v", status)
	}
	r.Call(http.StatusOK, "DELETE", "/pods/default/probed?wait=3m", "")
}

func (r *rig) awaitMoreProbes(count int) {
	r.Helper()
	want := len(r.relay.seen(execRequest)) + count
	r.Eventually("more probes are tried", func() bool { return len(r.relay.seen(execRequest)) >= want })
}

func TestOutagesThatContainersOutlive(t *testing.T) {
	r := newRig(t, true, "-sync_frequency=1s")
	r.populate()

	for name, signal := range map[string]syscall.Signal{"restart": syscall.SIGTERM, "crash": syscall.SIGKILL} {
		r.step(name+" with live-restore", func() {
			r.survives(r.runningIDs(), func() {
				r.restartEngine(signal, func() {
					r.AwaitBody("/pods/default/a", "RuntimeUnavailable")
					r.expectServing()
				})
			})
		})
	}
	r.step("a container dies while the engine is down", func() {
		pid := r.docker("inspect", "--format={{.State.Pid}}", r.running("b", "c").ID)
		r.survives(r.runningIDs("b"), func() {
			r.restartEngine(syscall.SIGTERM, func() { r.onMachine("sh", "-c", `kill -9 "$0"`, pid) })
		})
	})
	r.step("a pod leaves its Service before the engine tells of its exit", func() {
		pid, leaving := r.docker("inspect", "--format={{.State.Pid}}", r.running("b", "c").ID), r.Status("b").PodIP+":8080"
		r.survives(r.runningIDs("b"), func() {
			r.AwaitBody("/services", leaving)
			r.Must(r.engine.Signal(syscall.SIGSTOP))
			r.onMachine("sh", "-c", `kill -9 "$0"`, pid)
			r.Eventually("the Service drops the pod", func() bool { return !strings.Contains(r.Get("/services"), leaving) })
			r.Must(r.engine.Signal(syscall.SIGCONT))
		})
	})
	r.step("SIGSTOP", func() {
		r.survives(r.runningIDs(), func() {
			r.withProbedPod(func() {
				r.Must(r.engine.Signal(syscall.SIGSTOP))
				r.awaitHealth(http.StatusServiceUnavailable, "runtime")
				r.Post(r.server("c", 1))
				r.expectServing()
				r.Must(r.engine.Signal(syscall.SIGCONT))
			})
		})
	})
	r.step("only commands hang", func() {
		r.survives(r.runningIDs(), func() {
			r.withProbedPod(func() {
				r.relay.ignore(execRequest)
				r.awaitMoreProbes(2)
				r.relay.ignore("")
			})
		})
	})
}

func TestOutagesThatEndContainers(t *testing.T) {
	r := newRig(t, false)

	r.step("down at start", func() {
		r.engine.Stop(syscall.SIGTERM)
		r.Start()
		r.awaitOutage()
		r.Post(r.server("b", 1) + service)
		r.AwaitBody("/pods/default/b", "RuntimeUnavailable")
		r.Must(r.engine.Start())
		r.AwaitReady("b")
		r.awaitHealth(http.StatusOK, "ok")
		r.Stop()
	})
	r.populate()

	r.step("restart", func() {
		r.survives(nil, func() { r.restartEngine(syscall.SIGTERM, func() { r.Post(r.server("b", 2)) }) })
	})
	r.step("crash", func() {
		r.reviveForeign()
		r.survives(nil, func() { r.restartEngine(syscall.SIGKILL, func() {}) })
	})
	r.step("reboot", func() {
		inits := func(volume string) int {
			return strings.Count(r.fetch(serverPort("b"), "/files/"+volume+"/inits"), "x")
		}
		ran, initsBefore, addressBefore, pulls := r.runningIDs(), inits("disk"), r.serviceAddress(), len(r.relay.seen("/images/create"))
		r.survives(nil, r.reboot)
		if slices.ContainsFunc(r.runningIDs(), func(id string) bool { return slices.Contains(ran, id) }) {
			r.Error("a container outlived the reboot")
		}
		if onDisk, inMemory := inits("disk"), inits("memory"); onDisk != initsBefore+1 || inMemory != 1 {
			r.Errorf("runs of the init container: %d on disk and %d in memory; want %d and 1", onDisk, inMemory, initsBefore+1)
		}
		if got := r.serviceAddress(); got != addressBefore {
			r.Errorf("the Service moved from %s to %s", addressBefore, got)
		}
		if now := len(r.relay.seen("/images/create")); pulls == 0 || now != pulls {
			r.Errorf("%d pulls before the reboot and %d after; want them all before", pulls, now-pulls)
		}
	})
}

// The program exits with 0 on SIGTERM.
func TestWorkThatTheEngineStopsIsNotFinished(t *testing.T) {
	r := newRig(t, false)
	r.Start()
	r.Post(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: work}, spec: {restartPolicy: OnFailure, volumes: [{name: v, hostPath: {path: %s, type: DirectoryOrCreate}}],
  containers: [{name: c, image: %q, args: [echo, began, --, await, /runs/finish], volumeMounts: [{name: v, mountPath: /runs}]}]}}`, r.runsDir(), image))
	var latest corev1.ContainerStatus
	awaitNextRun := func() {
		latest = r.Await("work", "runs again", func(status corev1.PodStatus) bool {
			if status.Phase == corev1.PodSucceeded {
				r.Fatalf("interrupted work counts as finished: %+v", status)
			}
			if !node.Ready(status) || status.ContainerStatuses[0].ContainerID == latest.ContainerID {
				return false
			}
			// By then it has its handler for the signal.
			return strings.Contains(r.Try("GET", "/containerLogs/work/c", "").Body, "began")
		}).ContainerStatuses[0]
	}
	awaitNextRun()

	r.docker("stop", r.running("work", "c").ID)
	awaitNextRun()
	if last := latest.LastTerminationState.Terminated; last.ExitCode != 0 || !strings.Contains(last.Message, "the engine was stopped") {
		r.Errorf("last state: %+v", last)
	}
	r.AwaitBody("/events", `"Interrupted"`)
	r.restartEngine(syscall.SIGTERM, func() {})
	awaitNextRun()
	r.Stop()
	r.engine.Stop(syscall.SIGTERM)
	r.Must(r.engine.Start())
	r.Start()
	awaitNextRun()

	r.docker("kill", "--signal=WINCH", r.running("work", "c").ID)
	r.Must(os.WriteFile(filepath.Join(r.runsDir(), "finish"), nil, 0o644))
	if status := r.Await("work", "succeeds", func(status corev1.PodStatus) bool { return status.Phase == corev1.PodSucceeded }); status.ContainerStatuses[0].ContainerID != latest.ContainerID {
		r.Errorf("a signal that asks for no stop made it run again: %+v", status)
	}
}
