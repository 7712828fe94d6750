package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container/fake"
	"podagent/internal/common/backoff"
)

// template labels its pods app=<app>. Their one container is c.
func template(app, podMembers string, members ...string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {%scontainers: [{name: c, %s}]}}", app, podMembers, strings.Join(members, ", "))
}

func object(version, kind, name string, members ...string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", version, kind, name, strings.Join(members, ", "))
}

// web returns the Deployment "web", whose container has the given members.
func web(members string, spec ...string) string {
	return object("apps/v1", "Deployment", "web", append(spec, "selector: {matchLabels: {app: web}}", template("web", "", members))...)
}

func word(value string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: words}\ndata: {WORD: " + value + "}\n"
}

const readsWord = "envFrom: [{configMapRef: {name: words}}]"

func (w *world) workload(name string) agent.Workload {
	w.Helper()
	for _, workload := range w.Workloads() {
		if workload.Name == name {
			for i, pod := range workload.Pods {
				workload.Pods[i] = strings.TrimPrefix(pod, "default/")
			}
			return workload
		}
	}
	w.Fatalf("no workload %s", name)
	return agent.Workload{}
}

// expectWorkload checks a phase, the ready pods and part of the reason or message.
func (w *world) expectWorkload(name, phase string, ready int, why string) agent.Workload {
	w.Helper()
	got := w.workload(name)
	if string(got.Phase) != phase || got.Ready != ready || !strings.Contains(got.Reason+": "+got.Message, why) {
		w.Fatalf("workload is %+v; want %s with %d ready and %q", got, phase, ready, why)
	}
	return got
}

// catchUp makes expect forget what has happened so far.
func (w *world) catchUp() {
	w.startsSeen, w.killsSeen = len(w.runtime.StartedContainers()), len(w.runtime.KilledContainers())
}

func (w *world) variable(pod, name string) string {
	w.Helper()
	value := ""
	for _, variable := range w.runtime.Config(w.running(pod, "c").ID).Env {
		if variable.Name == name {
			value = variable.Value
		}
	}
	return value
}

// powerCut kills every sandbox and container.
func (w *world) killSandboxes() {
	for _, pod := range w.listing() {
		for _, sandbox := range pod.Sandboxes {
			w.must(w.runtime.KillPod(w.Context(), sandbox.ID))
		}
	}
}

// powerCut is for an agent that is stopped.
func (w *world) powerCut() {
	w.killSandboxes()
	w.net.Reboot()
}

func (w *world) wait(outcome agent.Outcome) []agent.Unsettled {
	ctx, cancel := context.WithTimeout(w.Context(), time.Hour)
	defer cancel()
	return w.Wait(ctx, outcome)
}

func TestDeploymentScalesAndGoes(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("web.yaml", web("image: app:1", "replicas: 3"))
		w.pass(time.Minute)
		pods := w.expectWorkload("web", "Available", 3, "").Pods
		w.expect(strings.Join(pods, "/c ")+"/c", "")

		w.restart()
		w.pass(time.Minute)
		w.expect("", "")

		_, err := w.DeletePod(w.Context(), "default", pods[0])
		w.must(err)
		w.pass(time.Minute)
		w.expectWorkload("web", "Available", 3, "")
		w.catchUp()

		w.writeFile("web.yaml", "kind: [")
		w.restart()
		w.pass(time.Minute)
		w.expect("", "")

		w.writeFile("web.yaml", web("image: app:1", "replicas: 1"))
		w.pass(time.Minute)
		if left := w.expectWorkload("web", "Available", 1, "").Pods; len(left) != 1 || len(w.listing()) != 1 {
			w.Fatalf("pods: %v", left)
		}

		w.deleteFile("web.yaml")
		w.pass(time.Minute)
		if len(w.Workloads())+len(w.listing()) != 0 {
			w.Fatalf("left: %v, %v", w.Workloads(), w.listing())
		}
	})
}

func TestWorkloadsOutliveTheirStore(t *testing.T) {
	losses := map[string]func(root string) error{
		"damaged catalog": func(root string) error { return os.WriteFile(filepath.Join(root, "catalog.json"), []byte("{"), 0o600) },
		"lost directory":  func(root string) error { return errors.Join(os.RemoveAll(root), os.Mkdir(root, 0o700)) },
	}
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.writeFile("web.yaml", word("red")+web("image: app:1, "+readsWord, "replicas: 2")+service("web", "type: NodePort"))
				w.pass(time.Minute)
				w.catchUp()
				before := w.service("web")
				w.restart(func() { w.must(lose(w.config.RootDir)) })
				w.pass(time.Minute)
				w.expect("", "")
				w.expectWorkload("web", "Available", 2, "")
				if killed := w.runtime.KilledPods(); len(killed) > 0 {
					w.Fatalf("stopped %v", killed)
				}
				if after := w.service("web"); after.ClusterIP != before.ClusterIP || !slices.Equal(after.Ports[0].HostPorts, before.Ports[0].HostPorts) {
					w.Fatalf("the Service was %+v, and is %+v", before, after)
				}
			})
		})
	}
}

func TestBadEditsLeaveOldPodsAlone(t *testing.T) {
	edits := map[string]struct{ members, why string }{
		"missing image":  {"image: absent:1", "ErrImagePull"},
		"missing config": {"image: app:2, envFrom: [{secretRef: {name: absent}}]", "absent"},
	}
	for _, strategy := range []string{"RollingUpdate", "Recreate"} {
		for name, edit := range edits {
			t.Run(strategy+"/"+name, func(t *testing.T) {
				scenario(t, func(w *world) {
					spec := []string{"replicas: 2", "strategy: {type: " + strategy + "}", "progressDeadlineSeconds: 60"}
					w.wait(w.post(word("red") + web("image: app:1, "+readsWord, spec...)))
					old := w.workload("web").Pods
					w.catchUp()

					unsettled := w.wait(w.post(word("blue") + web(edit.members, spec...)))
					if len(unsettled) != 1 || unsettled[0].Object != "deployment/default/web" || unsettled[0].Reason != "ProgressDeadlineExceeded" {
						w.Fatalf("unsettled: %+v", unsettled)
					}
					w.expectWorkload("web", "Failed", 2, edit.why)
					w.expect("", "")

					w.restart(w.powerCut)
					w.pass(time.Minute)
					w.expectWorkload("web", "Failed", 2, edit.why)
					if got := w.variable(old[0], "WORD"); got != "red" {
						w.Fatalf("an old pod reads %q", got)
					}
				})
			})
		}
	}
}

func TestConfigChangeRollsOut(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(word("red") + web("image: app:1, "+readsWord)))
		old := w.workload("web").Pods[0]
		if unsettled := w.wait(w.post(word("blue"))); unsettled != nil {
			w.Fatal(unsettled)
		}
		current := w.expectWorkload("web", "Available", 1, "").Pods
		if len(current) != 1 || current[0] == old || w.variable(current[0], "WORD") != "blue" {
			w.Fatalf("pods: %v", current)
		}
	})
}

func TestRollbackOfABarePod(t *testing.T) {
	version := func(args string) string {
		return simple("web, annotations: {podagent/rollback-after: 60s}", "app:1", readsWord, "args: ["+args+"]")
	}
	for name, first := range map[string]string{"guarded": version("sleep"), "guarded by the bad edit": simple("web", "app:1", readsWord)} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				// The edit follows the first wait at once.
				w.wait(w.post(word("red") + first))
				bad := word("blue") + version(`exit, "1"`)
				w.post(bad)
				w.pass(30 * time.Second)
				w.restart()
				w.pass(40 * time.Second)
				w.expectWorkload("web", "RolledBack", 1, "not ready within 1m")
				w.catchUp()

				w.restart()
				w.post(bad)
				w.pass(time.Hour)
				w.expect("", "")
				if got := w.variable("web", "WORD"); got != "red" {
					w.Fatalf("the old version reads %q", got)
				}

				w.wait(w.post(version("serve")))
				w.pass(time.Hour)
				w.expectWorkload("web", "Available", 1, "")
				if got := w.variable("web", "WORD"); got != "blue" {
					w.Fatalf("the mended version reads %q", got)
				}
			})
		})
	}
}

func TestFinishedJobStaysFinished(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("job.yaml", object("batch/v1", "Job", "once", "completions: 3", template("once", "restartPolicy: Never, ", `image: app:1, args: [exit, "0"]`)))
		w.pass(time.Minute)
		w.expectWorkload("once", "Complete", 0, "")
		w.restart(func() {
			for _, pod := range w.listing() {
				for _, sandbox := range pod.Sandboxes {
					w.must(w.runtime.RemovePod(w.Context(), sandbox.ID))
				}
			}
		})
		w.pass(time.Hour)
		if started := w.runtime.StartedContainers(); len(started) != 3 {
			w.Fatalf("started %v", started)
		}
	})
}

func TestCronJobCatchesUpOnce(t *testing.T) {
	scenario(t, func(w *world) {
		w.pass(2 * 365 * 24 * time.Hour)
		w.post(object("batch/v1", "CronJob", "tick", `schedule: "0 * * * *"`, "timeZone: UTC",
			"jobTemplate: {spec: {"+template("tick", "restartPolicy: Never, ", `image: app:1, args: [exit, "0"]`)+"}}"))
		expectRuns := func(want int) {
			w.Helper()
			if started := w.runtime.StartedContainers(); len(started) != want {
				w.Fatalf("started %v; want %d", started, want)
			}
		}
		w.pass(5*time.Hour + time.Minute)
		expectRuns(5)
		w.restart(func() { time.Sleep(1000 * time.Hour) })
		w.pass(10 * time.Minute)
		expectRuns(6)
		if kept := len(w.listing()); kept != 3 {
			w.Fatalf("%d pods are kept", kept)
		}
	}, func(c *agent.Config) { c.SyncFrequency = 100000 * time.Hour })
}

func TestReplicasCountAgainstMaxPods(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(web("image: app:1", "replicas: 3"))
		for _, body := range []string{web("image: app:1", "replicas: 1000000"), simple("a", "app:1") + simple("b", "app:1")} {
			if _, err := w.try(agent.Merge, body); err == nil || !strings.Contains(err.Error(), "-max_pods") {
				w.Fatalf("got %v for %s", err, body)
			}
		}
		w.post(simple("a", "app:1"))
		// The surge of a rollout is not held up by the limit.
		if unsettled := w.wait(w.post(web("image: app:2", "replicas: 3"))); unsettled != nil {
			w.Fatal(unsettled)
		}
	}, func(c *agent.Config) { c.MaxPods = 4 })
}

func TestDryRunNamesCauses(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(word("red") + web("image: app:1, "+readsWord) + simple("solo", "app:1")))
		w.catchUp()
		for body, want := range map[string]string{
			word("red"):  "[]",
			word("blue"): "[{deployment/default/web c replace [configmap/default/words]}]",
			web("image: app:1, "+readsWord, "replicas: 2"): "[{deployment/default/web c start [spec.replicas]}]",
			web("image: app:2, " + readsWord):              "[{deployment/default/web c replace [spec.template.spec.containers[c].image]}]",
			simple("solo", "app:1", "args: [sleep]"):       "[{default/solo c replace [spec.containers[c].args]}]",
		} {
			outcome, err := w.Post(w.Context(), agent.Post{Body: []byte(body), DryRun: true})
			w.must(err)
			if got := fmt.Sprint(outcome.Changes); got != want {
				w.Errorf("got %s; want %s", got, want)
			}
		}
		w.pass(time.Minute)
		w.expect("", "")
	})
}

func TestQuickEditsKeepThePodThatIsFurthestAlong(t *testing.T) {
	// The pods' names sort either way.
	for _, images := range [][2]string{{"app:1", "app:2"}, {"app:2", "app:1"}} {
		scenario(t, func(w *world) {
			var sandboxes atomic.Int32
			w.runtime.Intercept(func(ctx context.Context, call fake.Call) error {
				if call.Method == "StartContainer" || call.Method == "RunPod" && sandboxes.Add(1) > 1 {
					backoff.Sleep(ctx, 10*time.Second)
				}
				return nil
			})
			w.post(web("image: " + images[0]))
			first := w.workload("web").Pods[0]
			w.post(web("image: " + images[1]))
			w.post(web("image: absent:1"))
			w.pass(time.Minute)
			w.running(first, "c")
		})
	}
}
