package agent_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/pod/poddir"
)

func (w *world) expectPortInForce(name string, want int32) {
	w.Helper()
	record, err := poddir.For(w.config.RootDir, w.pod(name).UID).Load()
	w.must(err)
	if _, runs := w.runtime.Running(name, "c"); runs {
		w.expectLeads("", int(want), w.pod(name).Status.PodIP+":80")
	}
	if got := record.Pod.Spec.Containers[0].Ports[0].HostPort; got != want {
		w.Fatalf("pod %s has the host port %d; want %d", name, got, want)
	}
}

func TestMovedPortReplacesNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1", hostPort(8001)))
		w.post(simple("late", "app:1", hostPort(8001)))
		w.expect("web/c", "")
		w.expectStatus("late", corev1.PodPending, "HostPortUnavailable", "pod default/web")
		w.post(simple("web", "app:1", hostPort(8002)))
		w.expectPortInForce("web", 8002)
		w.expect("late/c", "")
		w.restart()
		w.pass(time.Minute)
		w.expect("", "")

		sandbox := w.running("web", "c").Sandbox
		w.post(simple("web", "app:2", hostPort(8003), unstartable))
		w.restart()
		w.pass(time.Minute)
		w.expectStatus("web", corev1.PodRunning, "RolledBack", "")
		w.expectPortInForce("web", 8002)
		w.post(simple("web", "app:2", hostPort(8003)))
		w.pass(time.Minute)
		if got := w.running("web", "c"); got.Image != "app:2" || got.Sandbox != sandbox {
			w.Errorf("%s runs in %s; want app:2 in %s", got.Image, got.Sandbox, sandbox)
		}
	})
}

func TestMovedPortWaitsUntilItIsFree(t *testing.T) {
	for _, image := range []string{"app:1", "missing:1"} {
		scenario(t, func(w *world) {
			w.post(simple("web", image, hostPort(8001)) + simple("other", "app:1", hostPort(8002)))
			w.post(simple("web", image, hostPort(8002)))
			w.restart(w.powerCut)
			w.pass(time.Minute)
			w.expectPortInForce("web", 8001)
			w.expectEvent("UpdatePending", "8002/tcp is held by pod default/other")
			w.catchUp()

			w.post(simple("other", "app:1", hostPort(8001)))
			w.pass(5 * time.Second)
			w.expectPortInForce("web", 8002)
			w.expectPortInForce("other", 8001)
			w.expect("", "")
		})
	}
}

func TestMovedPortRunsNoFinishedWorkAgain(t *testing.T) {
	once := func(port int) string {
		return stopsFirst["pod that never restarts"]("", "image: app:1", hostPort(port))
	}
	scenario(t, func(w *world) {
		w.post(once(8001))
		w.post(once(8002))
		w.exit("web", "c", 0)
		w.post(once(8003))
		w.restart(w.powerCut)
		w.pass(time.Minute)
		w.expectPortInForce("web", 8003)
		w.expect("web/c", "")
	})
}
