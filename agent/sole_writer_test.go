package agent_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"podagent/agent/container/fake"
)

// countWriters returns the most containers that ran at once since the call.
func (w *world) countWriters() *int {
	most := 0
	w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
		if call.Method == "StartContainer" {
			running := 1
			for _, p := range w.Pods() {
				if _, runs := w.runtime.Running(p.Name, "c"); runs {
					running++
				}
			}
			most = max(most, running)
		}
		return nil
	})
	return &most
}

func TestOneReplicaIsTheOnlyWriterOfItsData(t *testing.T) {
	for name, test := range map[string]struct {
		declare    func(string, ...string) string
		mount      string
		wantAtOnce int
	}{
		"Deployment":        {workloadOf("Deployment"), mountsData, 1},
		"ReplicaSet":        {workloadOf("ReplicaSet"), mountsData, 1},
		"read-only":         {workloadOf("Deployment"), strings.Replace(mountsData, "}", ", readOnly: true}", 1), 2},
		"maxUnavailable: 0": {workloadOf("Deployment", "strategy: {rollingUpdate: {maxUnavailable: 0}}"), mountsData, 2},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.wait(w.post(word("red") + test.declare(onAClaim, "image: app:1", readsWord, ignoresTerm, test.mount)))
				most := w.countWriters()
				w.post(word("blue"))
				w.pass(time.Minute)
				_, err := w.DeletePod(w.Context(), "default", w.workload("web").Pods[0])
				w.must(err)
				w.pass(time.Minute)
				if w.expectServing(1, "app:1", "blue"); *most != test.wantAtOnce {
					w.Fatalf("%d ran at once; want %d", *most, test.wantAtOnce)
				}
			})
		})
	}
}

func TestSoleWriterGoesBackFromABadEditOfTheSameImage(t *testing.T) {
	declare := workloadOf("Deployment", "progressDeadlineSeconds: 120")
	for name, member := range map[string]string{"crash": `args: [exit, "1"]`, "never ready": `readinessProbe: {exec: {command: [/demo, exit, "1"]}}`} {
		for image, want := range map[string]string{"app:1": "RolledBack", "app:2": "Failed"} {
			t.Run(name+"/"+image, func(t *testing.T) {
				scenario(t, func(w *world) {
					w.wait(w.post(word("red") + declare(onAClaim, "image: app:1", readsWord, mountsData)))
					most := w.countWriters()
					w.post(word("blue") + declare(onAClaim, "image: "+image, readsWord, mountsData, member))
					w.pass(10 * time.Minute)
					if got := w.workload("web"); string(got.Phase) != want || *most != 1 {
						w.Fatalf("%d ran at once, and the workload is %+v", *most, got)
					}
					if want == "RolledBack" {
						w.expectServing(1, "app:1", "red")
					}
				})
			})
		}
	}
}

func TestRolloutThatOverlapsAlreadyStopsNothing(t *testing.T) {
	scenario(t, func(w *world) {
		overlaps := workloadOf("Deployment", "strategy: {rollingUpdate: {maxUnavailable: 0}}")
		w.wait(w.post(overlaps(onAClaim, "image: app:1", mountsData)))
		w.post(overlaps(onAClaim, "image: app:2", mountsData, `args: [exit, "1"]`))
		w.post(workloadOf("Deployment")(onAClaim, "image: app:2", mountsData, `args: [exit, "1"]`))
		w.restart()
		w.pass(time.Hour)
		if killed := w.runtime.KilledContainers(); len(killed) > 0 {
			w.Fatalf("stopped %v", killed)
		}
	})
}

func TestRenamedWriterWaitsForItsPredecessor(t *testing.T) {
	members := []string{"image: app:1", ignoresTerm, mountsData}
	deployment := workloadOf("Deployment")(onAClaim, members...)
	bare := stopsFirst["pod"](onAClaim, members...)
	renamed := func(body string) string { return strings.Replace(body, "{name: web}", "{name: db}", 1) }
	for name, bodies := range map[string][2]string{"Deployment": {deployment, renamed(deployment)}, "pod": {bare, renamed(bare)}, "kind": {bare, deployment}} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", restarts), func(t *testing.T) {
				scenario(t, func(w *world) {
					w.writeFile("web.yaml", bodies[0])
					w.pass(time.Minute)
					most := w.countWriters()
					if restarts {
						w.restart(func() { w.dir.files["web.yaml"] = bodies[1] })
					} else {
						w.writeFile("web.yaml", bodies[1])
					}
					w.pass(33 * time.Second)
					w.expectEvent("VolumeInUse", "the claim default/data")
					if w.expectServing(1, "app:1", ""); *most != 1 {
						t.Fatalf("%d ran at once", *most)
					}
				})
			})
		}
	}
}

func TestSlipHoldsUpNoPodThatSharedTheDataBefore(t *testing.T) {
	scenario(t, func(w *world) {
		backup := strings.Replace(stopsFirst["pod"](onAClaim, "image: app:2", mountsData), "{name: web}", "{name: backup}", 1)
		w.writeFile("backup.yaml", backup)
		w.writeFile("web.yaml", workloadOf("Deployment")(onAClaim, "image: app:1", mountsData))
		w.pass(time.Minute)
		w.writeFile("other.yaml", backup+"typo: [")
		w.deleteFile("backup.yaml")
		w.writeFile("web.yaml", workloadOf("Deployment")(onAClaim, "image: app:2", mountsData))
		w.pass(time.Minute)
		w.expectServing(2, "app:2", "")
	})
}
