package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
	"podagent/manifests"
)

const (
	unstartable = "command: [/no-such-program]"
	badSysctl   = `securityContext: {sysctls: [{name: net.core.somaxconn, value: bad}]}, `
	onAClaim    = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], "
	mountsData  = "volumeMounts: [{name: data, mountPath: /data}]"
)

// pickyKernel refuses a sandbox with badSysctl.
type pickyKernel struct{ *fakenet.Runtime }

func (r pickyKernel) RunPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	if slices.ContainsFunc(config.Sysctls, func(s corev1.Sysctl) bool { return s.Value == "bad" }) {
		return "", errors.New("cannot write the sysctl: invalid argument")
	}
	return r.Runtime.RunPod(ctx, config)
}

func withPickyKernel(c *agent.Config) { c.Runtime = pickyKernel{machineOf(c)} }

func (w *world) takePort(port int32) {
	w.runtime.AddNeighbour(container.Neighbour{ID: "1", Name: "nginx", Ports: []container.PortMapping{{HostPort: port, Protocol: corev1.ProtocolTCP}}})
}

// expectServing checks the image and the word of every pod, all of which must be ready.
func (w *world) expectServing(count int, image, word string) {
	w.Helper()
	pods := w.Pods()
	for _, p := range pods {
		if !p.Object.Status.ContainerStatuses[0].Ready || w.running(p.Name, "c").Image != image || w.variable(p.Name, "WORD") != word {
			w.Fatalf("pod %s does not serve %s with %q: %+v", p.Name, image, word, p.Object.Status)
		}
	}
	if len(pods) != count {
		w.Fatalf("there are %d pods; want %d", len(pods), count)
	}
}

// stopsFirst declares "web" as each kind whose old version must stop before the new one starts.
var stopsFirst = map[string]func(podMembers string, members ...string) string{
	"pod": func(podMembers string, members ...string) string {
		return pod("web", podMembers+"containers: [{name: c, "+strings.Join(members, ", ")+"}]")
	},
	"pod that never restarts": func(podMembers string, members ...string) string {
		return pod("web", podMembers+"restartPolicy: Never, containers: [{name: c, "+strings.Join(members, ", ")+"}]")
	},
	"Recreate":    workloadOf("Deployment", "strategy: {type: Recreate}"),
	"no surge":    workloadOf("Deployment", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"),
	"DaemonSet":   workloadOf("DaemonSet"),
	"StatefulSet": workloadOf("StatefulSet", "serviceName: web"),
}

func workloadOf(kind string, spec ...string) func(string, ...string) string {
	return func(podMembers string, members ...string) string {
		return object("apps/v1", kind, "web", slices.Concat(spec, []string{"selector: {matchLabels: {app: web}}", template("web", podMembers, members...)})...)
	}
}

func TestEditThatCannotBeStartedIsUndone(t *testing.T) {
	edits := map[string]struct{ podMembers, member, why string }{
		"container": {"", unstartable, "/no-such-program"},
		"sandbox":   {badSysctl, "args: [sleep]", "invalid argument"},
	}
	for kind, declare := range stopsFirst {
		for name, edit := range edits {
			t.Run(kind+"/"+name, func(t *testing.T) {
				scenario(t, func(w *world) {
					w.wait(w.post(word("red") + declare("", "image: app:1", readsWord)))
					w.runtime.AddImage("app:1")
					pinned := w.running(w.Pods()[0].Name, "c").ImageID
					began := time.Now()
					unsettled := w.wait(w.post(word("blue") + declare(edit.podMembers, "image: app:2", readsWord, edit.member)))
					if len(unsettled) != 1 || unsettled[0].Reason != "RolledBack" || !strings.Contains(unsettled[0].Message, edit.why) || time.Since(began) > 5*time.Second {
						w.Fatalf("after %s: %+v", time.Since(began), unsettled)
					}
					w.pass(5 * time.Second)
					w.expectServing(1, "app:1", "red")
					if got := w.running(w.Pods()[0].Name, "c").ImageID; got != pinned {
						w.Fatalf("runs %s; want %s", got, pinned)
					}

					w.catchUp()
					w.restart()
					w.pass(time.Hour)
					w.expect("", "")
					if kind != "pod that never restarts" {
						w.restart(w.powerCut)
						w.pass(time.Minute)
						w.expectServing(1, "app:1", "red")
					}

					if unsettled := w.wait(w.post(declare("", "image: app:2", readsWord))); unsettled != nil {
						w.Fatal(unsettled)
					}
					w.expectServing(1, "app:2", "blue")
				}, withPickyKernel)
			})
		}
	}
}

func TestGoingBackSurvivesWhateverComesBetween(t *testing.T) {
	between := map[string]func(w *world, declare func(string, ...string) string){
		"a reboot":                func(w *world, _ func(string, ...string) string) { w.restart(w.powerCut) },
		"an edit that waits":      func(w *world, declare func(string, ...string) string) { w.post(declare("", "image: absent:1")) },
		"another that is refused": func(w *world, declare func(string, ...string) string) { w.post(declare(badSysctl, "image: app:2")) },
	}
	for _, kind := range []string{"pod", "Recreate", "StatefulSet"} {
		for name, happen := range between {
			t.Run(kind+"/"+name, func(t *testing.T) {
				scenario(t, func(w *world) {
					declare := stopsFirst[kind]
					w.wait(w.post(word("red") + declare("", "image: app:1", readsWord)))
					w.post(word("blue") + declare("", "image: app:2", readsWord, unstartable))
					w.pass(600 * time.Millisecond)
					happen(w, declare)
					w.pass(time.Minute)
					w.expectServing(1, "app:1", "red")
				}, withPickyKernel)
			})
		}
	}
}

func TestOldCodeIsNotBroughtBackToNewData(t *testing.T) {
	migrates := `initContainers: [{name: migrate, image: "app:2", args: [exit, "0"], ` + mountsData + "}], "
	for _, kind := range []string{"pod", "Recreate", "StatefulSet"} {
		declare := stopsFirst[kind]
		t.Run(kind+"/by its init container", func(t *testing.T) {
			scenario(t, func(w *world) {
				w.wait(w.post(declare(onAClaim, "image: app:1", mountsData)))
				w.post(declare(onAClaim+migrates, "image: app:2", mountsData, unstartable))
				w.pass(time.Minute)
				w.expectStatus(w.Pods()[0].Name, corev1.PodRunning, "CrashLoopBackOff", "could not be started")
			})
		})
		t.Run(kind+"/by the edit just before", func(t *testing.T) {
			scenario(t, func(w *world) {
				w.wait(w.post(declare(onAClaim, "image: app:1", mountsData)))
				w.post(declare(onAClaim, "image: app:2", mountsData))
				w.pass(300 * time.Millisecond)
				w.post(declare(onAClaim, "image: app:2", mountsData, unstartable))
				w.restart()
				w.pass(time.Minute)
				w.expectServing(1, "app:2", "")
			})
		})
	}
}

func TestEditsInCloseSuccessionLeaveAPod(t *testing.T) {
	scenario(t, func(w *world) {
		declare := stopsFirst["Recreate"]
		w.wait(w.post(declare(onAClaim, "image: app:1", mountsData)))
		w.post(declare(onAClaim, "image: app:2", mountsData, ignoresTerm))
		w.pass(300 * time.Millisecond)
		w.post(declare(onAClaim, "image: app:2", mountsData))
		w.pass(time.Second)
		w.post(declare(onAClaim, "image: absent:1", mountsData))
		w.pass(time.Minute)
		w.expectServing(1, "app:2", "")
	})
}

func TestEditIsTriedAgainIfNothingCouldStart(t *testing.T) {
	for _, kind := range []string{"pod", "Recreate", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.wait(w.post(stopsFirst[kind]("", "image: app:1")))
				w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
					if call.Method == "StartContainer" {
						return errors.New("no space left on device")
					}
					return nil
				})
				w.post(stopsFirst[kind]("", "image: app:2"))
				w.pass(time.Minute)
				w.runtime.Intercept(nil)
				w.pass(time.Minute)
				w.expectServing(1, "app:2", "")
			})
		})
	}
}

func TestRestartTriesAnUndoneEditAgain(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		for range 4 {
			w.runtime.FailNext("StartContainer", errors.New("not now"))
		}
		w.post(simple("web", "app:2"))
		w.pass(time.Hour)
		w.expectStatus("web", corev1.PodRunning, "RolledBack", "not now")
		w.expectEvent("RolledBack", "not now")
		w.restartPod("web", false)
		w.expectServing(1, "app:2", "")
	})
}

func TestGoingBackRunsNoFinishedWorkAgain(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("once", `restartPolicy: Never, containers: [{name: c, image: app:1, args: [exit, "0"]}]`))
		w.post(pod("once", "restartPolicy: Never, containers: [{name: c, image: app:1, "+unstartable+"}]"))
		w.pass(time.Hour)
		w.expect("once/c", "")
		w.expectStatus("once", corev1.PodFailed, "ContainerFailed", "could not be started")
	})
}

func TestOldPortIsKeptForGoingBack(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1", hostPort(8001)))
		w.post(simple("late", "app:1", hostPort(8001)))
		w.post(simple("web", "app:2", hostPort(8002), unstartable))
		w.pass(time.Minute)
		w.expectStatus("web", corev1.PodRunning, "RolledBack", "")
		w.expectStatus("late", corev1.PodPending, "HostPortUnavailable", "pod default/web")
		w.post(simple("web", "app:2", hostPort(8002)))
		w.pass(time.Second)
		w.running("late", "c")
	})
}

func TestWaitingPodCannotSnatchAWorkloadsPort(t *testing.T) {
	for _, kind := range []string{"Recreate", "DaemonSet", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.wait(w.post(stopsFirst[kind]("", "image: app:1", hostPort(8001))))
				w.post(simple("late", "app:1", hostPort(8001)))
				for _, edit := range [][]string{{"image: app:2", hostPort(8001)}, {"image: app:2", hostPort(8002), unstartable}} {
					w.post(stopsFirst[kind]("", edit...))
					w.pass(time.Minute)
					w.running(w.workload("web").Pods[0], "c")
					w.expectStatus("late", corev1.PodPending, "HostPortUnavailable", "default/web")
				}
				w.wait(w.post(stopsFirst[kind]("", "image: app:2", hostPort(8002))))
				w.pass(0)
				w.running("late", "c")
			})
		})
	}
}

func TestEditThatWaitsForAPortNeverCostsTheOldVersion(t *testing.T) {
	faults := map[string]func(w *world){
		"the sandbox dies": (*world).killSandboxes,
		"a reboot":         func(w *world) { w.restart(w.powerCut) },
	}
	balancer := func(port int) string {
		return object("v1", "Service", "front", "type: LoadBalancer, selector: {app: web}", fmt.Sprintf("ports: [{port: %d, targetPort: 80}]", port))
	}
	declare := func(podPort, servicePort int) string {
		return simple("web, labels: {app: web}", "app:1", hostPort(podPort), ignoresTerm) + balancer(servicePort)
	}
	expectPorts := func(w *world, podPort, servicePort int) {
		w.Helper()
		w.expectServing(1, "app:1", "")
		for _, port := range []int{podPort, servicePort} {
			w.expectLeads("", port, w.pod("web").Status.PodIP+":80")
		}
		if routes := w.net.Routes(""); len(routes) != 2 {
			w.Fatalf("published %v", routes)
		}
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.takePort(9000)
				w.wait(w.post(declare(8001, 8101)))
				w.post(simple("web, labels: {app: web}", "app:2", hostPort(9000)))
				w.post(balancer(9000))
				expectPorts(w, 8001, 8101)
				fault(w)
				w.pass(time.Minute)
				expectPorts(w, 8001, 8101)
				w.expectStatus("web", corev1.PodRunning, "HostPortUnavailable", "the old one goes on")
			})
		})
	}
	t.Run("a good edit just before", func(t *testing.T) {
		scenario(t, func(w *world) {
			w.takePort(9000)
			w.wait(w.post(declare(8001, 8101)))
			w.runtime.SlowSandboxes(time.Second)
			w.post(declare(8002, 8102))
			w.pass(500 * time.Millisecond)
			w.post(balancer(9000))
			w.pass(30 * time.Second)
			w.post(simple("web, labels: {app: web}", "app:2", hostPort(9000)))
			w.pass(time.Minute)
			expectPorts(w, 8002, 8102)
		})
	})
}

func TestMisspeltSysctlStopsNothing(t *testing.T) {
	for _, kind := range []string{"pod", "Recreate", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				declare := func(sysctl string) string {
					return stopsFirst[kind](`securityContext: {sysctls: [{name: `+sysctl+`, value: "1"}]}, `, "image: app:1")
				}
				w.wait(w.post(declare("net.ipv4.ip_forward")))
				w.catchUp()
				ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
				defer cancel()
				unsettled := w.Wait(ctx, w.post(declare("net.ipv4.ip_froward")))
				if len(unsettled) != 1 || !strings.Contains(unsettled[0].Message, "did you mean net.ipv4.ip_forward?") {
					w.Fatal(unsettled)
				}
				w.expectEvent("UpdatePending", "ip_froward")
				w.expect("", "")
				if unsettled := w.wait(w.post(declare("net.ipv4.conf.pod7.forwarding"))); unsettled != nil {
					w.Fatal(unsettled)
				}
			}, func(c *agent.Config) { c.LocalRuntime = true })
		})
	}
}

func TestWaitIsNotFooledByALateExit(t *testing.T) {
	for _, kind := range []string{"pod", "Recreate"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.runtime.DropEvents(true)
				outcome := w.post(stopsFirst[kind]("", "image: app:1"))
				name := w.Pods()[0].Name
				w.exit(name, "c", 1)
				w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
					if call.Method == "StartContainer" {
						return errors.New("refused")
					}
					return nil
				})
				ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
				defer cancel()
				if w.Wait(ctx, outcome) == nil {
					w.Fatal("the wait believed a container that had exited")
				}
			})
		})
	}
}

func TestTerminatingPodHasItsGracePeriod(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("web", "terminationGracePeriodSeconds: 20, containers: [{name: c, image: app:1, "+ignoresTerm+"}]"))
		for _, asked := range []*int64{nil, new(int64(7))} {
			_, err := w.Remove(w.Context(), agent.Removal{Kind: manifests.KindPod, GraceSeconds: asked, Select: func(agent.Object) (bool, error) { return true, nil }})
			w.must(err)
			synctest.Wait()
			want := int64(20)
			if asked != nil {
				want = *asked
			}
			if got := w.Objects(manifests.KindPod).Items[0].Value.GetDeletionGracePeriodSeconds(); got == nil || *got != want {
				w.Fatalf("got %v; want %d", got, want)
			}
		}
	})
}

func TestStoredEditsThatWereUnderWayOpen(t *testing.T) {
	scenario(t, func(w *world) {
		w.thaw("testdata/format1-edits/")
		w.restart()
		w.pass(time.Minute)
		for _, name := range []string{"undone", "trying", w.expectWorkload("back", "RolledBack", 1, "/no-such-program").Pods[0]} {
			if got := w.variable(name, "WORD"); got != "red" {
				w.Errorf("pod %s reads %q", name, got)
			}
		}
		if got := w.running(w.expectWorkload("migrated", "RolledBack", 1, "").Pods[0], "c").Image; got != "app:2" {
			w.Errorf("the claim is given to %s", got)
		}
		if got := w.routed("web"); len(got) != 1 {
			w.Errorf("the Service leads to %v", got)
		}
		if slices.Contains(w.runtime.Calls(), fake.Call{Method: "KillContainer", Pod: "undone", Name: "c"}) {
			w.Error("an edit that was undone was tried again")
		}
	})
}
