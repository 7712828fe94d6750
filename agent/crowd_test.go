package agent_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
)

var sandboxesAtOnce = max(8, runtime.NumCPU())

// crowd declares enough pods for that many turns of sandboxes, each of which takes so long to start.
func (w *world) crowd(turns int, start time.Duration) {
	w.runtime.SlowSandboxes(start)
	for i := range turns * sandboxesAtOnce {
		w.post(simple(fmt.Sprint("crowd-", i), "app:1"))
	}
}

// sandboxRequests lists the pods for which the runtime was asked to run a sandbox.
func (w *world) sandboxRequests() (pods []string) {
	for _, call := range w.runtime.Calls() {
		if call.Method == "RunPod" {
			pods = append(pods, call.Pod)
		}
	}
	return pods
}

func (w *world) expectSandboxRequests(want int) {
	w.Helper()
	if got := w.sandboxRequests(); len(got) != want {
		w.Fatalf("%d sandboxes were asked for, want %d: %v", len(got), want, got)
	}
}

func TestSandboxesStartAFewAtATime(t *testing.T) {
	scenario(t, func(w *world) {
		w.crowd(3, sandboxStart)
		for turn := 1; turn <= 3; turn++ {
			w.expectSandboxRequests(turn * sandboxesAtOnce)
			w.pass(sandboxStart)
		}
		for i := range 3 * sandboxesAtOnce {
			w.expectStatus(fmt.Sprint("crowd-", i), corev1.PodRunning, "", "")
		}
	})
}

func TestHungSandboxesGiveUpTheirTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.crowd(1, time.Hour)
		w.runtime.SlowSandboxes(0)
		w.post(simple("web", "app:1"))
		w.pass(29 * time.Second)
		w.expect("", "")
		w.pass(time.Second)
		w.expect("web/c", "")
	})
}

func TestRunningPodWaitsForNoCrowd(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		w.expect("web/c", "")
		w.crowd(2, time.Hour)
		w.runtime.SlowSandboxes(0)
		w.exit("web", "c", 1)
		w.expect("web/c", "")
		w.post(pod("web", "hostname: other, containers: [{name: c, image: app:1}]"))
		w.expect("web/c", "web/c")
		w.expectSandboxRequests(sandboxesAtOnce + 2)
	})
}

func TestWaitingPodFollowsItsDeclaration(t *testing.T) {
	scenario(t, func(w *world) {
		w.crowd(1, sandboxStart)
		w.post(simple("removed", "app:1"))
		w.post(simple("edited", "app:1"))
		w.send(agent.Delete, simple("removed", "app:1"))
		w.post(pod("edited", "hostname: other, containers: [{name: c, image: app:1}]"))
		w.expectEvent("Removed", "removed")
		w.pass(2 * sandboxStart)
		w.expectStatus("edited", corev1.PodRunning, "", "")
		if got := w.sandboxRequests()[sandboxesAtOnce:]; !slices.Equal(got, []string{"edited"}) {
			w.Errorf("after the crowd, sandboxes were run for %v, want one for the edited pod", got)
		}
	})
}
