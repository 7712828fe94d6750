package network_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/agent/internal/network/fakenet"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/services"
	"podagent/internal/podnet"
)

func TestEndpoints(t *testing.T) {
	inRig(t, func(r *rig) {
		pods := []services.Backend{
			pod("10.0.0.4"), pod("10.0.0.3"), pod("10.0.0.5", unready), pod("10.0.0.6", leaving), pod(""), pod("fd00::1"),
			pod("10.0.0.7", func(b *services.Backend) { b.Object.Namespace = "other" }),
			pod("10.0.0.8", func(b *services.Backend) { b.Object.Labels["app"] = "db" }),
		}
		named := []services.Backend{
			pod("10.0.0.3", listens(corev1.ContainerPort{Name: "admin", ContainerPort: 1}, corev1.ContainerPort{Name: "http", ContainerPort: 2})),
			pod("10.0.0.4", listens(corev1.ContainerPort{Name: "http", ContainerPort: 3, Protocol: corev1.ProtocolUDP})),
			pod("10.0.0.5", func(b *services.Backend) {
				b.Object.Spec.InitContainers = []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 4}}}}
			}),
		}
		for _, test := range []struct {
			name string
			edit func(*corev1.ServiceSpec)
			pods []services.Backend
			want string
		}{
			{"ready pods", func(*corev1.ServiceSpec) {}, pods, "10.0.0.3:8080 10.0.0.4:8080"},
			{"unready too", func(s *corev1.ServiceSpec) { s.PublishNotReadyAddresses = true }, pods, "10.0.0.3:8080 10.0.0.4:8080 10.0.0.5:8080"},
			{"no selector", func(s *corev1.ServiceSpec) { s.Selector = nil }, pods, ""},
			{"an empty label", func(s *corev1.ServiceSpec) { s.Selector["tier"] = "" }, pods, ""},
			{"a named port", func(s *corev1.ServiceSpec) { s.Ports[0].TargetPort = intstr.FromString("http") }, named, "10.0.0.3:2 10.0.0.5:4"},
			{"the first port", func(s *corev1.ServiceSpec) { s.Ports[0].TargetPort = intstr.IntOrString{} }, named, "10.0.0.3:1 10.0.0.5:4"},
			{"a named UDP port", func(s *corev1.ServiceSpec) {
				s.Ports[0].TargetPort, s.Ports[0].Protocol = intstr.FromString("http"), corev1.ProtocolUDP
			}, named, "10.0.0.4:3"},
		} {
			web := service("web")
			test.edit(&web.Object.Spec)
			r.show(one(web, test.pods...))
			expect(r, test.name, r.sendsTo("web"), test.want)
		}
	})
}

func TestOnlyAChangeIsProgrammed(t *testing.T) {
	inRig(t, func(r *rig) {
		web := service("web")
		r.show(one(web, pod("10.0.0.3"), pod("10.0.0.4"), pod("10.0.0.5", unready)))
		names, changes := r.nameChanges.Load(), r.changes.Load()
		r.show(one(web, pod("10.0.0.5", leaving), pod("10.0.0.4"), pod("10.0.0.3")))
		r.pass(time.Hour)
		expect(r, "programs", r.programs(), 1)
		expect(r, "calls of Changed", r.changes.Load(), changes)

		r.show(one(web, pod("10.0.0.3")))
		expect(r, "Changed was called", r.changes.Load() > changes, true)
		expect(r, "calls of FilesChanged", r.nameChanges.Load(), names)
	})
}

func TestStaleWorldChangesNothing(t *testing.T) {
	inRig(t, func(r *rig) {
		world := services.World{Services: []services.Service{service("web"), headless("all")}, Pods: []services.Backend{pod("10.0.0.3")}}
		r.show(world)
		address := r.address("web")
		check := func(when string, wantKnown bool, wantAll string) {
			r.Helper()
			expect(r, when+": known", r.namesIn("default").Known, wantKnown)
			expect(r, when+": programs", r.programs(), 1)
			expect(r, when+": web", r.resolve("default", "web"), address)
			expect(r, when+": all", r.resolve("default", "all"), wantAll)
		}
		r.show(blind(services.World{Services: world.Services}))
		check("without pods", true, "10.0.0.3")
		r.show(blind(several()))
		check("without Services", true, "10.0.0.3")
		r.restart(blind(several()))
		check("after a restart", false, "")
		r.show(blind(several("web", "new")))
		check("with a new Service", false, "")
		expect(r, "which has an address", r.address("new") != "", true)

		r.show(one(service("web"), pod("10.0.0.4")))
		expect(r, "once it sees", r.sendsTo("web"), "10.0.0.4:8080")
	})
}

func TestFailuresAreRetried(t *testing.T) {
	inRig(t, func(r *rig) {
		r.net.Fail(fakenet.Program, errors.New("out of memory"))
		r.show(one(service("web"), pod("10.0.0.3")))
		r.show(one(service("web"), pod("10.0.0.4")))
		r.expectReason("web", reason.ProgrammingFailed, "out of memory")
		r.pass(1400 * time.Millisecond)
		expect(r, "tries at 0, 0.2, 0.6 and 1.4 s", r.programs(), 4)
		expect(r, "the name", r.resolve("default", "web"), r.address("web"))

		r.pass(time.Hour)
		r.net.Intercept(nil)
		r.pass(30 * time.Second)
		r.expectReason("web", "", "")
		expect(r, "endpoints", r.sendsTo("web"), "10.0.0.4:8080")
		expect(r, "events", r.warnings(), "node ProgrammingFailed 1")
	})
}

func TestUnsupported(t *testing.T) {
	for _, method := range []fakenet.Method{fakenet.Rehearse, fakenet.CededNetwork} {
		inRig(t, func(r *rig) {
			r.net.Fail(method, fmt.Errorf("%w: be root", errors.ErrUnsupported))
			r.restart(services.World{Services: []services.Service{service("web"), headless("all")}, Pods: []services.Backend{pod("10.0.0.3"), pod("10.0.0.4", unready)}})
			r.pass(time.Minute)
			r.expectReason("web", reason.Unsupported, "be root")
			r.expectReason("all", "", "")
			expect(r, "the name", r.resolve("default", "web"), "10.0.0.3")
			expect(r, "events", r.warnings(), "node Unsupported 1")
			expect(r, "networks made", r.net.Calls(fakenet.Open), 0)

			r.net.Intercept(nil)
			r.restart(*r.world.Load())
			r.expectReason("web", "", "")
			expect(r, "the name once it works", r.resolve("default", "web"), r.address("web"))
		})
	}
}

func TestChangesDuringASlowWriteAreWrittenTogether(t *testing.T) {
	inRig(t, func(r *rig) {
		r.net.Before(fakenet.Program, func() error { time.Sleep(time.Minute); return nil })
		for _, ip := range []string{"10.0.0.3", "10.0.0.4", "10.0.0.5"} {
			r.show(one(service("web"), pod(ip)))
		}
		r.pass(time.Hour)
		expect(r, "endpoints", r.sendsTo("web"), "10.0.0.5:8080")
		expect(r, "programs", r.programs(), 2)
	})
}

func TestWhatSomebodyRemovesIsPutBack(t *testing.T) {
	inRig(t, func(r *rig) {
		r.net.Patrol = time.Second
		r.restart(one(service("web"), pod("10.0.0.3")))
		r.net.Flush()
		r.pass(time.Second)
		expect(r, "endpoints", r.sendsTo("web"), "10.0.0.3:8080")
		expect(r, "events", r.warnings(), "node NetworkRestored 1")

		r.net.Cut(netip.MustParseAddr("10.0.0.3"))
		r.pass(time.Second)
		expect(r, "calls of Connect", r.net.Calls(fakenet.Connect), 2)

		r.net.Fail(fakenet.Mend, errors.New("no"))
		r.pass(time.Minute)
		expect(r, "events", r.warnings(), "node NetworkRestored 1, node ProgrammingFailed 1")
		expect(r, "healthy while it cannot", r.Health() == nil, false)
		r.net.Intercept(nil)
		r.pass(time.Second)
		expect(r, "the health once it can", r.Health(), nil)
	})
}

func TestAServiceSaysThatItsNamesCannotBeStored(t *testing.T) {
	inRig(t, func(r *rig) {
		r.show(several("web"))
		r.net.Fail(fakenet.Configure, errors.New("the disk is full"))
		r.show(several("web", "new"))
		r.expectReason("web", "", "")
		r.expectReason("new", reason.DNSUnavailable, "the disk is full")
		// With nothing left to store, the loop comes to rest.
		r.show(several("web"))
		tries := r.net.Calls(fakenet.Configure)
		r.pass(time.Hour)
		expect(r, "further tries", r.net.Calls(fakenet.Configure), tries)
	})
}

func TestAPodThatBypassesTheHostIsToldOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.net.Fail(fakenet.Connect, podnet.ErrBypassed)
		bypassing := pod("192.0.2.7", func(b *services.Backend) { b.Object.Name, b.Sandbox.Network = "p", "10.0.0.4" })
		r.show(one(service("web"), bypassing))
		r.must(r.AwaitConnected(r.Context(), bypassing.Sandbox.ID))
		r.pass(time.Hour)
		expect(r, "events", r.warnings(), "p Unsupported 1")
		expect(r, "pods in the rules", len(r.net.Rules().Pods), 0)
		expect(r, "it is given the DNS server", r.NamesFor(bypassing.Object, bypassing.Sandbox).DNS.IsValid(), false)
	})
}

func TestStatus(t *testing.T) {
	inRig(t, func(r *rig) {
		web := balanced("web")
		r.net.Fail(fakenet.Sync, errors.New("nothing listens"))
		r.restartWith("10.0.0.0/16", `"default/web":"10.0.255.9"`, one(web))
		r.expectReason("web", reason.Pending, "the DNS server is starting")
		r.net.Intercept(nil)
		r.pass(time.Second)

		all := headless("all")
		all.Object.Spec.Ports = nil
		r.show(services.World{Services: []services.Service{web, all}, Pods: []services.Backend{pod("10.0.0.3")}})
		got, err := json.Marshal(r.Statuses())
		r.must(err)
		expect(r, "JSON", string(got), `[{"namespace":"default","name":"all","type":"ClusterIP","clusterIP":"None","ports":[]},`+
			`{"namespace":"default","name":"web","type":"LoadBalancer","clusterIP":"10.0.255.9",`+
			`"ports":[{"protocol":"TCP","port":80,"hostPorts":[80,30080],"endpoints":["10.0.0.3:8080"]}]}]`)
	})
}
