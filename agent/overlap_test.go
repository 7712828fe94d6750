package agent_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/internal/common/backoff"
)

const sandboxStart = time.Second

// creations lists the containers that the runtime was asked to create.
func (w *world) creations() string {
	var names []string
	for _, call := range w.runtime.Calls() {
		if call.Method == "CreateContainer" {
			names = append(names, call.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (w *world) expectCreations(want string) {
	w.Helper()
	if got := w.creations(); got != want {
		w.Fatalf("created %q, want %q", got, want)
	}
}

func TestContainersAreCreatedWhileTheirSandboxStarts(t *testing.T) {
	const told = "{name: told, image: app:1, env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]}"
	for name, test := range map[string]struct{ spec, ahead, all, order string }{
		"two containers":          {"containers: [{name: b, image: app:1}, {name: c, image: app:1}]", "b c", "b c", "web/b web/c"},
		"one is told its address": {"containers: [" + told + ", {name: c, image: app:1}]", "c", "c told", "web/told web/c"},
		"an init container":       {"initContainers: [{name: c, image: app:1}], containers: [{name: b, image: app:1}]", "c", "c", "web/c"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.runtime.SlowSandboxes(sandboxStart)
				w.post(pod("web", test.spec))
				w.expectCreations(test.ahead)
				w.expect("", "")
				w.pass(sandboxStart)
				w.expectCreations(test.all)
				if got := strings.Join(w.runtime.StartedContainers(), " "); got != test.order {
					w.Errorf("started %q, want %q", got, test.order)
				}
				ip := w.pod("web").Status.PodIP
				if hosts := w.etcFile("web", "hosts"); !strings.Contains(hosts, ip+"\tweb\n") {
					w.Errorf("the hosts file lacks the address %q:\n%s", ip, hosts)
				}
				if status, runs := w.runtime.Running("web", "told"); runs && !slices.Contains(w.runtime.Config(status.ID).Env, container.EnvVar{Name: "IP", Value: ip}) {
					w.Errorf("variables = %v, want the address %q", w.runtime.Config(status.ID).Env, ip)
				}
			})
		})
	}
}

func TestContainerCreatedAheadGoesWithItsSandbox(t *testing.T) {
	for name, upset := range map[string]func(w *world){
		"the sandbox fails": func(w *world) { w.runtime.FailNext("StartSandbox", errors.New("no address left")) },
		"the agent stops":   func(w *world) { w.restart() },
		"the pod is edited": func(w *world) { w.post(simple("web", "app:2")) },
		"the pod is declared anew": func(w *world) {
			w.send(agent.Delete, simple("web", "app:1"))
			w.post(simple("web", "app:1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.runtime.SlowSandboxes(sandboxStart)
				w.post(simple("web", "app:1"))
				w.expectCreations("c")
				upset(w)
				w.pass(3 * sandboxStart)
				w.expect("web/c", "")
				w.expectStatus("web", corev1.PodRunning, "", "")
				if pods := w.listing(); len(pods) != 1 || len(pods[0].Sandboxes) != 1 || len(pods[0].Containers) != 1 {
					w.Errorf("the runtime holds %+v", pods)
				}
			})
		})
	}
}

func TestContainerCreatedAheadThatCannotBeRemovedBlocksNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.runtime.SlowSandboxes(sandboxStart)
		w.runtime.Intercept(refuseRemovals)
		w.runtime.FailNext("StartSandbox", errors.New("no address left"))
		w.post(simple("web", "app:1"))
		w.pass(3 * sandboxStart)
		w.expect("web/c", "")
	})
}

func TestServiceDeclaredWhileTheSandboxStartsIsInTheVariables(t *testing.T) {
	scenario(t, func(w *world) {
		w.runtime.SlowSandboxes(sandboxStart)
		w.post(simple("web", "app:1"))
		w.expectCreations("c")
		w.post("{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db}, ports: [{port: 80}]}}")
		w.pass(sandboxStart)
		if env := w.runtime.Config(w.running("web", "c").ID).Env; !slices.Contains(env, container.EnvVar{Name: "DB_SERVICE_PORT", Value: "80"}) {
			w.Errorf("variables = %v", env)
		}
	})
}

func TestSlowCreationLeavesTheHostsFileOfRunningContainers(t *testing.T) {
	scenario(t, func(w *world) {
		w.runtime.SlowSandboxes(sandboxStart)
		// The second container needs its image's user, and then waits for the first one's hook.
		var lookups atomic.Int32
		w.runtime.Intercept(func(ctx context.Context, call fake.Call) error {
			if call.Method == "Exec" || (call.Method == "ImageStatus" && lookups.Add(1) > 1) {
				backoff.Sleep(ctx, 2*sandboxStart)
			}
			return nil
		})
		w.post(pod("web", "containers: [{name: c, image: app:1, lifecycle: {postStart: {exec: {command: [echo]}}}}, {name: d, image: app:1, securityContext: {runAsGroup: 5}}]"))
		w.pass(2 * sandboxStart)
		w.expectCreations("c d")
		w.expect("web/c", "")
		if hosts := w.etcFile("web", "hosts"); !strings.Contains(hosts, "\tweb\n") {
			w.Errorf("the hosts file lacks the pod's name:\n%s", hosts)
		}
	})
}

func TestEditRunsTheContainerThatItRehearsed(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		w.post(pod("web", "hostAliases: [{ip: 192.0.2.1, hostnames: [db]}], containers: [{name: c, image: app:2}]"))
		w.expect("web/c web/c", "web/c")
		w.expectCreations("c c")
		if run := w.running("web", "c"); run.Attempt != 1 || run.Image != "app:2" {
			w.Errorf("running %+v", run)
		}
		if hosts := w.etcFile("web", "hosts"); !strings.Contains(hosts, "192.0.2.1\tdb\n") {
			w.Errorf("the hosts file is the old version's:\n%s", hosts)
		}
	})
}

func refuseRemovals(_ context.Context, call fake.Call) error {
	if call.Method == "RemoveContainer" {
		return errors.New("device or resource busy")
	}
	return nil
}

func TestEditThatIsHalfRefusedLeavesNothingInTheWay(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("web", "containers: [{name: c, image: app:1}, {name: d, image: app:1}]"))
		w.runtime.Intercept(refuseRemovals)
		before := w.etcFile("web", "hosts")
		w.post(pod("web", "hostAliases: [{ip: 192.0.2.1, hostnames: [db]}], containers: [{name: c, image: app:1, args: [sleep]}, {name: d, image: app:2}]"))
		w.expect("web/c web/d", "")
		if after := w.etcFile("web", "hosts"); after != before {
			w.Errorf("the waiting edit changed the hosts file to:\n%s", after)
		}
		old := w.running("web", "c")
		w.exit("web", "c", 1)
		if again := w.running("web", "c"); again.Hash != old.Hash {
			w.Errorf("the old version was not healed: %+v", again)
		}
	}, func(config *agent.Config) { config.Runtime = refusing{machineOf(config)} })
}
