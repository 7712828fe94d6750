package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
)

func appPod(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s}}, spec: {%s}}\n", name, spec)
}

func serviceOf(name string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: %[1]s}, ports: [{port: 80}]}}\n", name)
}

func onceJob(policy corev1.RestartPolicy, backoffLimit int) string {
	return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, metadata: {name: work}, spec: {backoffLimit: %d, template: {spec: "+
		"{restartPolicy: %s, initContainers: [{name: i, image: app:1, args: [exit, '0']}], containers: [{name: c, image: app:1}]}}}}\n", backoffLimit, policy)
}

func countOf(pods []container.Pod, state container.State) (count int) {
	for _, pod := range pods {
		for _, one := range slices.Concat(pod.Sandboxes, pod.Containers) {
			if one.State == state {
				count++
			}
		}
	}
	return count
}

// shutDown returns when each container got its signal and each sandbox was ended, from the start of the shutdown.
func (w *world) shutDown() (steps []string) {
	before := w.listing()
	w.restart(func() {
		var mu sync.Mutex
		began := time.Now()
		w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
			if call.Method == "KillContainer" || call.Method == "KillPod" {
				mu.Lock()
				defer mu.Unlock()
				steps = append(steps, fmt.Sprintf("%03.0f %s", time.Since(began).Seconds(), strings.TrimSuffix(call.Pod+"/"+call.Name, "/"+container.SandboxName)))
			}
			return nil
		})
		w.must(agent.Shutdown(w.Context(), w.runtime, w.config.RootDir, func(string) {}))
		w.runtime.Intercept(nil)
		if got, want := countOf(w.listing(), container.StateExited), countOf(before, container.StateExited)+countOf(before, container.StateRunning); got != want {
			w.Errorf("%d containers and sandboxes are there and have exited, want all %d", got, want)
		}
	})
	slices.Sort(steps)
	return steps
}

func TestShutdownKeepsWhatOthersNeedUntilLast(t *testing.T) {
	const stubborn, hook = "image: app:1, args: [ignore-term]", "lifecycle: {preStop: {sleep: {seconds: 7}}}"
	for name, test := range map[string]struct {
		manifests string
		want      []string
	}{
		"clients, then hooks, signals and sidecars": {
			serviceOf("db") + serviceOf("peer") +
				appPod("client", "terminationGracePeriodSeconds: 3, containers: [{name: c, "+stubborn+"}]") +
				appPod("db", "terminationGracePeriodSeconds: 20, initContainers: [{name: side, restartPolicy: Always, "+stubborn+"}], containers: [{name: c, "+stubborn+", "+hook+"}]") +
				appPod("peer", "terminationGracePeriodSeconds: 5, containers: [{name: c, "+stubborn+"}]"),
			[]string{"000 client/c", "003 client", "010 db/c", "010 peer/c", "015 peer", "023 db/side", "025 db"},
		},
		"a long grace period holds nobody up for long": {
			serviceOf("db") + appPod("db", "containers: [{name: c, image: app:1}]") +
				appPod("slow", "terminationGracePeriodSeconds: 500, containers: [{name: c, "+stubborn+"}]"),
			[]string{"000 slow/c", "090 db", "090 db/c", "500 slow"},
		},
		"nor does a long hook": {
			appPod("quick", "containers: [{name: c, image: app:1}]") +
				appPod("slow", "terminationGracePeriodSeconds: 500, containers: [{name: c, image: app:1, lifecycle: {preStop: {sleep: {seconds: 400}}}}]"),
			[]string{"090 quick", "090 quick/c", "400 slow", "400 slow/c"},
		},
		"a host port": {
			appPod("db", "containers: [{name: c, image: app:1, ports: [{containerPort: 5432, hostPort: 5432}]}]") + appPod("client", "containers: [{name: c, "+stubborn+"}]"),
			[]string{"000 client/c", "030 client", "030 db", "030 db/c"},
		},
		"priority": {
			appPod("logs", "priority: 5, containers: [{name: c, image: app:1}]") + serviceOf("web") + appPod("web", "containers: [{name: c, "+stubborn+"}]"),
			[]string{"000 web/c", "030 logs", "030 logs/c", "030 web"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.post(test.manifests)
				if got := w.shutDown(); !slices.Equal(got, test.want) {
					w.Errorf("seconds and what was stopped:\n got %q\nwant %q", got, test.want)
				}
				for _, pod := range w.Pods() {
					w.expectStatus(pod.Object.Name, corev1.PodRunning, "", "")
				}
			})
		})
	}
}

func TestWorkThatAShutdownInterruptsRunsAgainAndIsNoFailure(t *testing.T) {
	for _, policy := range []corev1.RestartPolicy{corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure} {
		scenario(t, func(w *world) {
			w.post(onceJob(policy, 0))
			name := w.Pods()[0].Object.Name
			// More than the runs that the agent remembers.
			for range 5 {
				w.shutDown()
				w.pass(time.Hour)
			}
			last := w.pod(name).Status.ContainerStatuses[0].LastTerminationState.Terminated
			if last == nil || last.Message != "stopped because the machine was shut down" {
				w.Errorf("%s: last state %+v", policy, last)
			}
			w.exit(name, "c", 0)
			w.shutDown()
			if got := w.Workloads()[0]; got.Phase != "Complete" || got.Failed != 0 || w.pod(name).Status.ContainerStatuses[0].RestartCount != 5 {
				w.Errorf("%s: %+v", policy, got)
			}
		})
	}
}

func TestWorkThatFinishesBeforeItsSignalStaysFinished(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(appPod("work", "restartPolicy: Never, containers: [{name: c, image: app:1}]") +
			appPod("slow", "containers: [{name: c, image: app:1, lifecycle: {preStop: {sleep: {seconds: 20}}}}]"))
		id := w.running("work", "c").ID
		time.AfterFunc(10*time.Second, func() { w.runtime.Exit(id, 0) })
		w.shutDown()
		w.expectStatus("work", corev1.PodSucceeded, "", "")
	})
}

func TestAShutdownWithNoRecordTakesOnlyInterruptedWorkForUnfinished(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(appPod("work", "restartPolicy: OnFailure, containers: [{name: busy, image: app:1}, {name: done, image: app:1, args: [exit, '0']}]"))
		w.expect("work/busy work/done", "")
		record := filepath.Join(w.config.RootDir, "pods", string(w.pod("work").UID), "pod.json")
		w.restart(func() {
			w.must(os.Remove(record))
			w.must(agent.Shutdown(w.Context(), w.runtime, w.config.RootDir, func(string) {}))
		})
		w.expect("work/busy", "work/busy")
	})
}

// signalling is a runtime that has told some containers to stop.
type signalling struct {
	*fakenet.Runtime
	told sync.Map
}

func (s *signalling) Interrupted(ctx context.Context, id container.ID) (bool, error) {
	_, told := s.told.Load(id)
	_, err := s.Version(ctx)
	return told, err
}

func TestCodeZeroOnTheEnginesSignalIsNoSuccess(t *testing.T) {
	for _, when := range []string{"at once", "after an outage", "after a restart", "by a shutdown"} {
		engine := &signalling{}
		scenario(t, func(w *world) {
			w.post(onceJob(corev1.RestartPolicyNever, 1))
			first := w.Pods()[0].Object.Name
			id := w.running(first, "c").ID
			interrupt := func() {
				engine.told.Store(id, true)
				w.runtime.Exit(id, 0)
			}
			switch when {
			case "at once":
				interrupt()
			case "after an outage":
				w.runtime.FailNext("Version", container.ErrUnavailable)
				interrupt()
			case "after a restart":
				w.restart(interrupt)
			case "by a shutdown":
				w.restart(interrupt, func() { w.must(agent.Shutdown(w.Context(), engine, w.config.RootDir, func(string) {})) })
			}
			w.pass(time.Minute)
			// The engine forgets, and the agent must not.
			engine.told.Clear()
			w.restart()
			w.expectStatus(first, corev1.PodFailed, "ContainerFailed", "the engine was stopped")
			w.exit(w.Pods()[1].Object.Name, "c", 0)
			if got := w.Workloads()[0]; got.Phase != "Complete" || got.Failed != 1 {
				w.Errorf("seen %s: %+v", when, got)
			}
		}, func(config *agent.Config) {
			engine.Runtime = machineOf(config)
			config.Runtime = engine
		})
	}
}
