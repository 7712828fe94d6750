package agent_test

import (
	"context"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
)

// refuse fails every call of a method as timed out, until the result is called.
func (w *world) refuse(method string) (mend func()) {
	w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
		if call.Method == method {
			return container.ErrUnavailable
		}
		return nil
	})
	return func() { w.runtime.Intercept(nil) }
}

func TestLateStartMakesNoSecondInstance(t *testing.T) {
	scenario(t, func(w *world) {
		w.runtime.FailNext("StartContainer", container.ErrUnavailable)
		mend := w.refuse("RemoveContainer")
		w.post(simple("web", "app:1"))
		first := w.listing()[0].Containers[0].ID
		w.pass(time.Second)
		w.must(w.runtime.StartContainer(w.Context(), first))
		mend()
		w.pass(time.Minute)
		w.expect("web/c", "")
	})
}

func TestLateSandboxStopsNoContainer(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		late := w.runtime.SandboxConfig(w.running("web", container.SandboxName).ID)
		w.exit("web", container.SandboxName, 137)
		w.expect("web/c web/c", "web/c")
		_, err := w.runtime.RunPod(w.Context(), late)
		w.must(err)
		w.pass(time.Minute)
		w.expect("", "")
		if killed := w.runtime.KilledPods(); len(killed) != 1 {
			t.Fatalf("stopped sandboxes: %v", killed)
		}
	})
}

func TestLateSandboxOfRemovedPodIsRemoved(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		late := w.runtime.SandboxConfig(w.running("web", container.SandboxName).ID)
		w.send(agent.Delete, simple("web", "app:1"))
		w.pass(time.Minute)
		_, err := w.runtime.RunPod(w.Context(), late)
		w.must(err)
		w.pass(time.Minute)
		if left := w.listing(); len(left) > 0 || len(w.Pods()) > 0 {
			t.Fatalf("left: %+v", left)
		}
	})
}

func TestLateStopOfSandboxHitsNoNewContainer(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("once", "restartPolicy: Never, containers: [{name: c, image: app:1}]"))
		sandbox := w.running("once", container.SandboxName).ID
		mend := w.refuse("KillPod")
		w.exit("once", "c", 0)
		w.restart()
		w.restartPod("once", false)
		mend()
		w.must(w.runtime.KillPod(w.Context(), sandbox))
		w.pass(time.Minute)
		w.expect("once/c once/c", "")
	})
}

func TestStopForAnUndoneEditIsNoSuccess(t *testing.T) {
	scenario(t, func(w *world) {
		version := func(image string) string {
			return pod("once", "restartPolicy: OnFailure, containers: [{name: c, image: "+image+"}]")
		}
		w.post(version("app:1"))
		old := w.running("once", "c").ID
		mend := w.refuse("KillContainer")
		w.post(version("app:2"))
		w.post(version("app:1"))
		// The signal did arrive, and the program ends cleanly.
		w.restart(mend, func() { w.runtime.Exit(old, 0) })
		w.pass(time.Minute)
		w.expectStatus("once", corev1.PodRunning, "", "")
	})
}

func TestEditDoesNotRepeatWorkThatEndedUnseen(t *testing.T) {
	scenario(t, func(w *world) {
		version := func(hostname string) string {
			return pod("once", "hostname: "+hostname+", restartPolicy: OnFailure, containers: [{name: a, image: app:1}, {name: b, image: app:1}]")
		}
		w.post(version("old"))
		w.expect("once/a once/b", "")
		w.runtime.DropEvents(true)
		w.exit("once", "b", 0)
		w.post(version("new"))
		w.pass(time.Minute)
		w.expect("once/a", "once/a")
	})
}

func TestNewConfigDoesNotRepeatWorkThatRanUnseen(t *testing.T) {
	scenario(t, func(w *world) {
		config := func(value string) string {
			return "{apiVersion: v1, kind: ConfigMap, metadata: {name: cfg}, data: {KEY: " + value + "}}"
		}
		w.post(config("old"))
		mend := w.refuse("ContainerStatus")
		w.post(pod("once", `restartPolicy: Never, containers: [{name: c, image: app:1, args: [exit, "0"], envFrom: [{configMapRef: {name: cfg}}]}]`))
		w.post(config("new"))
		mend()
		w.pass(time.Minute)
		w.expect("once/c", "")
	})
}

func TestNewConfigStopsNoJobPodThatIsStarting(t *testing.T) {
	scenario(t, func(w *world) {
		w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
			if call.Method == "StartContainer" {
				time.Sleep(time.Second)
			}
			return nil
		})
		w.post("{apiVersion: v1, kind: ConfigMap, metadata: {name: cfg}, data: {KEY: old}}")
		w.post(`{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec:
  {restartPolicy: Never, containers: [{name: c, image: "app:1", envFrom: [{configMapRef: {name: cfg}}]}]}}}}`)
		w.post("{apiVersion: v1, kind: ConfigMap, metadata: {name: cfg}, data: {KEY: new}}")
		w.pass(time.Minute)
		if started := w.runtime.StartedContainers(); len(started) != 1 {
			t.Fatalf("started %v", started)
		}
	})
}

func TestAnOldEmptyFileKeepsNothingAfterAnUnreadableSpell(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("a.yaml", simple("web", "app:1"))
		w.writeFile("b.yaml", "")
		w.pass(time.Minute)
		w.expect("web/c", "")
		w.dir.err = os.ErrPermission
		w.deleteFile("a.yaml")
		w.dir.err = nil
		w.rescan()
		w.pass(time.Minute)
		w.expect("", "web/c")
	})
}
