package services_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/agent/container"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/services"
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
		r.show(one(web, pod("10.0.0.3"), pod("10.0.0.4")))
		names, changes := r.nameChanges.Load(), r.changes.Load()
		r.show(one(web, pod("10.0.0.4"), pod("10.0.0.3"), pod("10.0.0.5", unready)))
		r.pass(time.Hour)
		expect(r, "programs", r.path.Programs(), 1)
		expect(r, "calls of Changed", r.changes.Load(), changes)

		web.Gateway.PID++
		r.show(one(web, pod("10.0.0.3"), pod("10.0.0.4")))
		expect(r, "programs after the gateway was restarted", r.path.Programs(), 2)
		r.show(one(web, pod("10.0.0.3")))
		expect(r, "Changed was called", r.changes.Load() > changes, true)
		expect(r, "calls of NamesChanged", r.nameChanges.Load(), names)
	})
}

func TestStaleWorldChangesNothing(t *testing.T) {
	inRig(t, func(r *rig) {
		world := services.World{Services: []services.Service{service("web"), headless("all")}, Pods: []services.Backend{pod("10.0.0.3")}}
		r.show(world)
		address := r.address("web")
		check := func(when string, wantKnown bool, wantAll string) {
			r.Helper()
			_, known := r.Hosts("default")
			expect(r, when+": known", known, wantKnown)
			expect(r, when+": programs", r.path.Programs(), 1)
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
		r.path.Intercept(func(container.ID) error { return errors.New("out of memory") })
		r.show(one(service("web"), pod("10.0.0.3")))
		r.show(one(service("web"), pod("10.0.0.4")))
		r.expectReason("web", reason.ProgrammingFailed, "out of memory")
		r.pass(1400 * time.Millisecond)
		expect(r, "tries at 0, 0.2, 0.6 and 1.4 s", r.path.Programs(), 4)
		expect(r, "the name", r.resolve("default", "web"), r.address("web"))

		r.pass(time.Hour)
		r.path.Intercept(nil)
		r.pass(30 * time.Second)
		r.expectReason("web", "", "")
		expect(r, "endpoints", r.sendsTo("web"), "10.0.0.4:8080")
		expect(r, "events", r.warnings(), "web ProgrammingFailed 1")
	})
}

func TestUnsupported(t *testing.T) {
	inRig(t, func(r *rig) {
		r.path.Intercept(func(container.ID) error { return fmt.Errorf("%w: be root", services.ErrUnsupported) })
		web := service("web")
		r.show(one(web, pod("10.0.0.3"), pod("10.0.0.4", unready)))
		r.expectReason("web", reason.Unsupported, "be root")
		expect(r, "the name", r.resolve("default", "web"), "10.0.0.3")

		r.show(one(services.Service{Object: web.Object}, pod("10.0.0.3")))
		expect(r, "the name between two gateways", r.resolve("default", "web"), "10.0.0.3")
		r.show(one(web, pod("10.0.0.3")))
		r.pass(time.Minute)
		expect(r, "events", r.warnings(), "web Unsupported 1")

		r.path.Intercept(nil)
		r.pass(30 * time.Second)
		r.expectReason("web", "", "")
		expect(r, "the name once it works", r.resolve("default", "web"), r.address("web"))
	})
}

func TestGatewayOutOfSight(t *testing.T) {
	inRig(t, func(r *rig) {
		r.path.Intercept(func(container.ID) error { return services.ErrNotHere })
		r.show(several("web"))
		r.pass(time.Second)
		expect(r, "events while it may just have ended", r.warnings(), "")
		r.pass(time.Second)
		r.expectReason("web", reason.Unsupported, "PID namespace")
	})
}

func TestSlowGatewayDelaysNoOther(t *testing.T) {
	inRig(t, func(r *rig) {
		r.path.Intercept(func(gateway container.ID) error {
			if gateway == "slow" {
				time.Sleep(time.Minute)
			}
			return nil
		})
		for _, ip := range []string{"10.0.0.3", "10.0.0.4", "10.0.0.5"} {
			r.show(services.World{Services: several("slow", "web").Services, Pods: []services.Backend{pod(ip)}})
			expect(r, "the other", r.sendsTo("web"), ip+":8080")
		}
		r.expectReason("slow", reason.Pending, "")
		r.pass(2 * time.Minute)
		expect(r, "the slow one", r.sendsTo("slow"), "10.0.0.5:8080")
		expect(r, "programs", r.path.Programs(), 3+2)
	})
}

func TestStatus(t *testing.T) {
	inRig(t, func(r *rig) {
		web := service("web")
		web.Object.Spec.Type, web.Object.Spec.Ports[0].NodePort = corev1.ServiceTypeLoadBalancer, 30080
		r.restartWith("10.0.0.0/16", `"default/web":"10.0.255.9"`, one(services.Service{Object: web.Object}))
		r.expectReason("web", reason.Pending, "gateway")
		r.show(one(services.Service{Object: web.Object, Reason: "PortTaken", Message: "by pod x"}))
		r.expectReason("web", "PortTaken", "by pod x")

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
