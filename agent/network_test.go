package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
	"podagent/internal/podnet"
	"podagent/internal/runtimes/capabilities"
)

var denyAll = object("networking.k8s.io/v1", "NetworkPolicy", "deny", "podSelector: {}", "policyTypes: [Ingress, Egress]")

func (w *world) expectHealth(want string) {
	w.Helper()
	if err := w.Healthy(); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		w.Fatalf("the health is %v; want %q", err, want)
	}
}

func (w *world) expectServiceReason(name, reason, message string) {
	w.Helper()
	if got := w.service(name); got.Reason != reason || !strings.Contains(got.Message, message) {
		w.Fatalf("the Service %s says %q: %q; want %q: %q", name, got.Reason, got.Message, reason, message)
	}
}

func TestNoContainerStartsBeforeItsLinkPolicyAndDNS(t *testing.T) {
	for _, slow := range []fakenet.Method{fakenet.Open, fakenet.Connect, fakenet.Program, fakenet.Configure, fakenet.Sync} {
		t.Run(string(slow), func(t *testing.T) {
			scenario(t, func(w *world) {
				w.runtime.SlowSandboxes(time.Second)
				answersAt := time.Now().Add(5 * time.Second)
				w.net.Before(slow, func() error {
					if slow != fakenet.Sync {
						time.Sleep(2 * time.Second)
					} else if time.Now().Before(answersAt) {
						return errors.New("nothing listens")
					}
					return nil
				})
				w.runtime.Watch(func(i fake.Instance) {
					if i.IsSandbox || i.State != container.StateRunning {
						return
					}
					link, connected := w.net.Link(i.Sandbox)
					isolations := slices.DeleteFunc(slices.Clone(w.net.Rules().Isolations), func(one podnet.Isolation) bool { return one.Address != link.Address })
					_, dns := w.net.DNS()
					if !connected || len(isolations) != 2 || !dns || slow == fakenet.Sync && time.Now().Before(answersAt) {
						w.Errorf("%s starts with link=%t dns=%t and the isolations %v", i.Name, connected, dns, isolations)
					}
				})
				w.wait(w.post(denyAll + pod("web", `initContainers: [{name: init, image: app:1, args: [exit, "0"]}], containers: [{name: c, image: app:1}]`)))
				w.killSandboxes()
				w.pass(time.Minute)
				w.expect("web/c web/c web/init web/init", "web/c")
			})
		})
	}
}

func TestAPodWaitsForANetworkThatFails(t *testing.T) {
	for method, serviceReason := range map[fakenet.Method]string{fakenet.Open: "NoAddress", fakenet.Connect: "", fakenet.Program: "ProgrammingFailed"} {
		t.Run(string(method), func(t *testing.T) {
			scenario(t, func(w *world) {
				w.net.Fail(method, errors.New("out of memory"))
				w.post(pod("web, labels: {app: web}", "restartPolicy: Never, containers: [{name: c, image: app:1}]") + service("web"))
				w.pass(10 * time.Minute)
				w.expect("", "")
				w.expectStatus("web", corev1.PodPending, "CreatePodSandboxError", "out of memory")
				if serviceReason != "" {
					w.expectServiceReason("web", serviceReason, "out of memory")
					w.expectEvent(serviceReason, "out of memory")
					w.expectHealth("out of memory")
				}

				w.net.Intercept(nil)
				w.pass(6 * time.Minute)
				w.expect("web/c", "")
				w.expectRouted("app:1", 8080)
				w.expectServiceReason("web", "", "")
				w.expectHealth("")
			})
		})
	}
}

func TestRulesThatCannotBeWrittenStopNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(web("image: app:1") + service("web") + simple("bare", "app:1")))
		before := w.routed("web")[0]
		w.catchUp()
		w.net.Fail(fakenet.Program, errors.New("out of memory"))
		w.post(web("image: app:2"))
		w.pass(5 * time.Minute)
		w.expect("", "")
		w.expectEndpoints("web", before)
		// Its sandbox is in the rules already.
		w.exit("bare", "c", 1)
		w.expect("bare/c", "")

		w.net.Intercept(nil)
		w.pass(6 * time.Minute)
		w.expectRouted("app:2", 8080)
	})
}

func TestPodsStartWithoutADNSServerThatFails(t *testing.T) {
	for why, upset := range map[string]func(*fakenet.Network){
		"no such image":      func(n *fakenet.Network) { n.FailDNS(errors.New("no such image")) },
		"it does not answer": func(n *fakenet.Network) { n.Fail(fakenet.Sync, errors.New("nothing listens")) },
		"the disk is full":   func(n *fakenet.Network) { n.Fail(fakenet.Configure, errors.New("the disk is full")) },
	} {
		t.Run(why, func(t *testing.T) {
			scenario(t, func(w *world) {
				upset(w.net)
				w.post(simple("web, labels: {app: web}", "app:1") + service("web"))
				w.expectHealth("")
				w.pass(time.Minute)
				w.expect("web/c", "")
				w.expectHealth(why)
				w.expectEvent("DNSUnavailable", why)
				w.expectServiceReason("web", "DNSUnavailable", why)

				w.net.Intercept(nil)
				w.net.FailDNS(nil)
				w.post(service("db"))
				w.pass(time.Minute)
				w.expectHealth("")
				w.expectServiceReason("web", "", "")
			})
		})
	}
}

func TestPoliciesThatCannotBeEnforcedAreTold(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(denyAll + simple("web", "app:1"))
		w.expectEvent("Unsupported", "the policy is not enforced")
	}, onEngineNetwork)
}

func TestAnIdleNetworkIsRemovedAndMadeAgain(t *testing.T) {
	scenario(t, func(w *world) {
		expectNetwork := func(when string, want bool) {
			w.Helper()
			if _, dns := w.net.DNS(); w.net.Subnet().IsValid() != want || dns != want {
				w.Fatalf("%s, the network is %v and DNS runs: %t", when, w.net.Subnet(), dns)
			}
		}
		expectNetwork("before the first pod", false)
		body := simple("web, labels: {app: web}", "app:1") + service("web")
		for range 2 {
			w.wait(w.post(body))
			w.expectRouted("app:1", 8080)
			w.expectConnected("web", w.pod("web").Status.PodIP)
			w.wait(w.send(agent.Delete, simple("web", "app:1")))
			w.pass(time.Hour)
			expectNetwork("with a Service alone", true)
			w.wait(w.send(agent.Delete, service("web")))
			w.pass(50 * time.Second)
			expectNetwork("soon after its last use", true)
			w.pass(20 * time.Second)
			expectNetwork("a minute after", false)
		}
	})
}

func (w *world) reset() {
	w.must(agent.Reset(w.Context(), w.runtime, w.config.RootDir, func(string) {}))
}

func TestTheNetworkOutlastsTheAgentOnlyWhileItIsInUse(t *testing.T) {
	scenario(t, func(w *world) {
		expectNetwork := func(want bool) func() {
			return func() {
				if got := w.net.Subnet().IsValid(); got != want {
					w.Errorf("beside %d pods, there is a network: %t", len(w.listing()), got)
				}
			}
		}
		w.post(simple("web", "app:1"))
		w.restart(expectNetwork(true), w.reset, expectNetwork(false))
		w.wait(w.send(agent.Delete, simple("web", "app:1")))
		w.restart(expectNetwork(false))
	})
}

func TestAnAgentThatCannotSeeItsPodsKeepsTheNetwork(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		address := w.pod("web").Status.PodIP
		w.restart(w.loseRoot, func() {
			w.runtime.Intercept(func(_ context.Context, _ fake.Call) error { return container.ErrUnavailable })
		})
		w.pass(10 * time.Minute)
		w.restart(func() { w.runtime.Intercept(nil) })
		w.expectConnected("web", address)
		if closed := w.net.Calls(fakenet.Close); closed > 0 {
			w.Errorf("the network was removed %d times", closed)
		}
	})
}

func TestTheSystemPodIsNotListedAndCountsAgainstNoLimit(t *testing.T) {
	scenario(t, func(w *world) {
		identity := container.PodIdentity{UID: "system", Namespace: "podagent-system", Name: "netd", Source: capabilities.SystemSource}
		w.restart(func() {
			sandbox, err := w.runtime.RunPod(w.Context(), container.SandboxConfig{Pod: identity, Meta: container.Meta{Name: container.SandboxName}})
			w.must(err)
			id, err := w.runtime.CreateContainer(w.Context(), sandbox, container.Config{Pod: identity, Meta: container.Meta{Name: "netd"}, ImageID: w.runtime.AddImage("system:1")})
			w.must(errors.Join(err, w.runtime.StartContainer(w.Context(), id)))
		})
		w.post(simple("web", "app:1"))
		w.pass(time.Minute)
		w.expect("netd/netd web/c", "")
		if pods, shown := w.Pods(), w.Objects("Pod").Items; len(pods) != 1 || len(shown) != 1 {
			w.Errorf("the pods are %v, and kubectl sees %d", pods, len(shown))
		}
	}, func(c *agent.Config) { c.MaxPods = 1 })
}
