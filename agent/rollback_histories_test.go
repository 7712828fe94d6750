package agent_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
)

const exitsAtOnce = `args: [exit, "1"]`

func TestEditThatWasTakenBackIsNothingToGoBackTo(t *testing.T) {
	for _, kind := range []string{"pod", "Recreate", "DaemonSet", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				for _, edit := range []string{"image: app:1", "image: app:2, " + exitsAtOnce, "image: app:1", "image: app:1, " + unstartable} {
					w.post(stopsFirst[kind](onAClaim, edit, mountsData))
					w.pass(5 * time.Minute)
				}
				w.expectServing(1, "app:1", "")
			})
		})
	}
}

func TestRollingUpdateGoesBackToThePodsThatStillServe(t *testing.T) {
	scenario(t, func(w *world) {
		declare := workloadOf("Deployment", "replicas: 2", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")
		for _, edit := range []string{"image: app:1", "image: app:2, " + exitsAtOnce, "image: app:2, " + unstartable} {
			w.post(declare("", edit))
			w.pass(time.Minute)
		}
		w.expectServing(2, "app:1", "")
	})
}

func TestRollbackAfterOutlastsAnEditThatCannotBeStarted(t *testing.T) {
	for name, volume := range map[string][2]string{"no data": {"", "tty: false"}, "a claim": {onAClaim, mountsData}} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				for _, edit := range []string{"image: app:1", "image: app:2, " + exitsAtOnce, "image: app:2, " + unstartable} {
					w.post(strings.Replace(stopsFirst["Recreate"](volume[0], edit, volume[1]), "{name: web}", "{name: web, annotations: {podagent/rollback-after: 60s}}", 1))
					w.pass(30 * time.Second)
				}
				w.pass(time.Hour)
				w.expectServing(1, "app:1", "")
			})
		})
	}
}

func TestCodeThatStartedAfterTheNextEditCounts(t *testing.T) {
	for _, kind := range []string{"pod", "Recreate", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				declare := stopsFirst[kind]
				w.wait(w.post(declare(onAClaim, "image: app:1", mountsData)))
				starting := make(chan struct{})
				w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
					if call.Method == "StartContainer" {
						<-starting
					}
					return nil
				})
				w.post(declare(onAClaim, "image: app:2", mountsData, ignoresTerm))
				w.pass(time.Second)
				w.post(declare(onAClaim, "image: app:2", mountsData, unstartable))
				w.pass(time.Second)
				close(starting)
				w.pass(time.Hour)
				w.expectServing(1, "app:2", "")
			})
		})
	}
}

// pickyStart starts no container in a sandbox with the host name "bad".
type pickyStart struct{ *fakenet.Runtime }

func (r pickyStart) CreateContainer(ctx context.Context, sandbox container.ID, config container.Config) (container.ID, error) {
	if r.SandboxConfig(sandbox).Hostname == "bad" {
		config.Command = []string{"/no-such-program"}
	}
	return r.Runtime.CreateContainer(ctx, sandbox, config)
}

func TestOldVersionIsNotBlamedForTheNewSandbox(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(stopsFirst["pod"]("", "image: app:1")))
		w.post(stopsFirst["pod"]("hostname: bad, ", "image: app:1"))
		w.pass(time.Minute)
		w.expectServing(1, "app:1", "")
		w.catchUp()
		w.pass(time.Hour)
		w.expect("", "")
		w.expectStatus("web", corev1.PodRunning, "RolledBack", "")
	}, func(c *agent.Config) { c.Runtime = pickyStart{machineOf(c)} })
}

// binding fails to publish a port that a process has, as an engine does.
type binding struct{ container.Runtime }

func (r binding) RunPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	if slices.ContainsFunc(config.Ports, func(port container.PortMapping) bool { return port.HostIP == "" }) {
		return "", errors.New("address already in use")
	}
	return r.Runtime.RunPod(ctx, config)
}

func TestClashThatTheOldVersionHidesDoesNotKeepStoppingIt(t *testing.T) {
	rival, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0")
	if err != nil {
		t.Fatal(err)
	}
	defer rival.Close()
	port := rival.Addr().(*net.TCPAddr).Port
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1", fmt.Sprintf("ports: [{containerPort: 80, hostPort: %d, hostIP: 127.0.0.1}]", port)))
		w.pass(time.Minute)
		w.post(simple("web", "app:1", hostPort(port)))
		w.pass(time.Minute)
		w.catchUp()
		w.pass(time.Minute)
		w.expect("", "")
		w.expectStatus("web", corev1.PodRunning, "RolledBack", "a process on this machine")
	}, func(c *agent.Config) { c.Runtime, c.LocalRuntime = binding{machineOf(c).Runtime}, true })
}

func TestFinishedWorkThatTheEditLeavesAloneAllowsGoingBack(t *testing.T) {
	for _, podMembers := range []string{"", "hostname: other, "} {
		scenario(t, func(w *world) {
			declare := func(podMembers, members string) string {
				return pod("web", podMembers+`restartPolicy: OnFailure, containers: [{name: c, `+members+`}, {name: once, image: app:1, args: [exit, "0"]}]`)
			}
			w.post(declare("", "image: app:1"))
			w.pass(time.Minute)
			w.post(declare(podMembers, "image: app:2, "+unstartable))
			w.pass(time.Minute)
			w.expectServing(1, "app:1", "")
			if got := w.runtime.StartedContainers(); strings.Count(strings.Join(got, " "), "once") != 1 {
				w.Fatalf("started %v", got)
			}
		})
	}
}

func TestWorkloadGivesUpAPortThatItCannotGoBackTo(t *testing.T) {
	for _, kind := range []string{"pod", "Recreate", "DaemonSet", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.wait(w.post(stopsFirst[kind]("", "image: app:1", hostPort(8001))))
				w.post(stopsFirst[kind]("", "image: app:2", hostPort(8002), exitsAtOnce) + simple("proxy", "app:1", hostPort(8001)))
				w.pass(time.Minute)
				w.running("proxy", "c")
			})
		})
	}
}

func TestUpgradeBringsNoOldCodeBackToDataOfUnknownHistory(t *testing.T) {
	for _, kind := range []string{"Recreate", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				declare := stopsFirst[kind]
				w.wait(w.post(declare(onAClaim, "image: app:1", mountsData)))
				w.post(declare(onAClaim, "image: app:2", mountsData, exitsAtOnce))
				w.pass(time.Minute)
				w.post(declare(onAClaim, "image: app:2", mountsData, unstartable))
				w.pass(600 * time.Millisecond)
				// The release stored none of these members.
				w.restart(func() { w.storeInFormat1(`"newer"`, `"a"`, `"lastingData"`, `"b"`) })
				w.pass(time.Hour)
				w.expectStatus(w.Pods()[0].Name, corev1.PodRunning, "CrashLoopBackOff", "could not be started")
			})
		})
	}
}
