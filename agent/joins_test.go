package agent_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
)

func database(members ...string) string {
	return object("apps/v1", "StatefulSet", "db", append(members, "serviceName: db", "selector: {matchLabels: {app: db}}", template("db", "", "image: app:1"))...)
}

func (w *world) damageCatalog() {
	w.must(os.WriteFile(filepath.Join(w.config.RootDir, "catalog.json"), []byte("{"), 0o600))
}

func (w *world) deleteCatalog() { w.must(os.Remove(filepath.Join(w.config.RootDir, "catalog.json"))) }

func (w *world) loseRoot() {
	w.must(errors.Join(os.RemoveAll(w.config.RootDir), os.Mkdir(w.config.RootDir, 0o700)))
}

func TestDeletingAWorkloadWithItsPodSparesOthers(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(database() + simple("other", "app:1")))
		w.catchUp()
		w.send(agent.Delete, database()+simple("db-0", "app:1"))
		w.pass(time.Minute)
		w.expect("", "db-0/c")
		if dirs, err := os.ReadDir(filepath.Join(w.config.RootDir, "pods")); len(dirs) != 1 {
			w.Fatalf("the pods' directories are %v, %v", dirs, err)
		}
	})
}

func TestEndpointsOutlastAStartWithoutTheRuntime(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(simple("web, labels: {app: web}", "app:1") + service("web")))
		before, back := w.routed("web"), time.Now().Add(time.Minute)
		w.restart(func() {
			w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
				if time.Now().Before(back) {
					return errors.New("the runtime is away")
				}
				if call.Pod == "web" {
					time.Sleep(time.Second)
				}
				return nil
			})
		})
		for range 400 {
			w.pass(250 * time.Millisecond)
			if got := w.routed("web"); len(got) != 1 || !slices.Equal(got, before) {
				w.Errorf("the Service leads to %v; want %v", got, before)
			}
		}
	})
}

func TestPreflightFollowsThePodThatHasThePort(t *testing.T) {
	upsets := map[string]func(w *world){
		"reboot": func(w *world) { w.restart(w.powerCut) },
		"deleted pod": func(w *world) {
			_, err := w.DeletePod(w.Context(), "default", w.workload("web").Pods[0])
			w.must(err)
		},
	}
	for name, upset := range upsets {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.wait(w.post(web("image: app:1, " + hostPort(8080))))
				w.post(web("image: app:3, " + hostPort(8080)))
				w.pass(time.Minute)
				upset(w)
				w.pass(time.Minute)
				w.runtime.AddImage("app:3")
				w.pass(10 * time.Minute)
				w.expectWorkload("web", "Available", 1, "")
			})
		})
	}
}

func TestNodePortOutlastsAnEditOfThePort(t *testing.T) {
	scenario(t, func(w *world) {
		for _, step := range []struct {
			ports string
			want  []int32
		}{
			{"{name: a, port: 80}, {name: b, port: 90}", []int32{30000, 30001}},
			{"{name: a, port: 80}, {name: b, port: 91}", []int32{30000, 30001}},
			{"{name: a, port: 81}, {name: b, port: 92}", []int32{30000, 30001}},
			{"{name: a, port: 81}, {name: b, port: 92, nodePort: 30000}", []int32{30001, 30000}},
		} {
			unsettled := w.wait(w.post(object("v1", "Service", "web", "type: NodePort", "selector: {app: web}", "ports: ["+step.ports+"]")))
			ports := w.service("web").Ports
			if got := slices.Concat(ports[0].HostPorts, ports[1].HostPorts); unsettled != nil || !slices.Equal(got, step.want) {
				w.Errorf("%s has %v; want %v; unsettled: %v", step.ports, got, step.want, unsettled)
			}
		}
	})
}

func TestWhatALostPostLeftCanBeDeleted(t *testing.T) {
	scenario(t, func(w *world) {
		body := web("image: app:1") + service("web", "type: NodePort")
		w.wait(w.post(body))
		w.restart(w.damageCatalog)
		w.wait(w.send(agent.Delete, body))
		if left := w.listing(); len(left) > 0 || len(w.Services()) > 0 {
			w.Fatalf("left %v and %v", left, w.Services())
		}
	})
}

func TestStatefulSetOutlivesItsStore(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("db.yaml", database("replicas: 4", "minReadySeconds: 10"))
		w.pass(2 * time.Minute)
		w.catchUp()
		w.restart(w.loseRoot)
		w.pass(2 * time.Minute)
		w.expect("", "")
		w.expectWorkload("db", "Available", 4, "")
	})
}

func TestNothingStopsFirstOnAFullDisk(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("web.yaml", web("image: app:1", "strategy: {type: Recreate}"))
		w.pass(time.Minute)
		store := filepath.Join(w.config.RootDir, "catalog.json")
		w.must(errors.Join(os.Remove(store), os.MkdirAll(filepath.Join(store, "in the way"), 0o700)))
		w.writeFile("web.yaml", web("image: app:2", "strategy: {type: Recreate}"))
		w.pass(time.Minute)
		w.expectWorkload("web", "Progressing", 1, "StateUnsaved")
		w.must(os.RemoveAll(store))
		w.pass(time.Minute)
		w.expectWorkload("web", "Available", 1, "")
	})
}

func TestJobPostedAgainWhileItsPodGoesRuns(t *testing.T) {
	scenario(t, func(w *world) {
		job := object("batch/v1", "Job", "once", template("once", "restartPolicy: Never, ", `image: app:1, args: [exit, "0"]`))
		w.wait(w.post(job))
		w.runtime.Intercept(func(context.Context, fake.Call) error {
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		w.send(agent.Delete, job)
		w.post(job)
		w.pass(time.Minute + 5*time.Second)
		if started := w.runtime.StartedContainers(); len(started) != 2 {
			w.Fatalf("started %v", started)
		}
	})
}

func TestEditedPodLeavesTheServiceBeforeItStops(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(simple("a, labels: {app: web}", "app:1") + simple("b, labels: {app: web}", "app:1") + service("web")))
		address := w.pod("a").Status.PodIP + ":8080"
		w.net.Before(fakenet.Program, func() error {
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
			if call.Method == "KillContainer" && slices.Contains(w.routed("web"), address) {
				w.Errorf("%s is stopped while the Service leads to it", address)
			}
			return nil
		})
		w.catchUp()
		w.wait(w.post(simple("a, labels: {app: web}", "app:2")))
		w.expect("a/c", "a/c")
	})
}
