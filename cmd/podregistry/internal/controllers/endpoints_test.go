package controllers

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/registry"
)

func TestEndpoints(t *testing.T) {
	http := corev1.ServicePort{Port: 8000, TargetPort: intstr.FromInt32(80)}
	stored := func(w *world, addresses ...string) {
		w.Endpoints["web"] = registry.Endpoints{ID: "web", Endpoints: addresses}
	}
	onEach := func(w *world) {
		w.service(http)
		for _, machine := range []string{"a", "b", "c"} {
			w.pod(machine, machine)
		}
	}
	play(t, map[string]scene{
		"host ports, peer ports and weights": {func(w *world) {
			w.service(http)
			w.pod("host-network", "c", func(p *registry.Pod) { p.Object.Spec.HostNetwork = true })
			w.pod("published", "b", hostPort(8080))
			w.pod("on-loopback", "a", withPort(corev1.ContainerPort{ContainerPort: 80, HostPort: 81, HostIP: "127.0.0.1"}))
			w.pod("as-udp", "a", withPort(corev1.ContainerPort{ContainerPort: 80, HostPort: 82, Protocol: "UDP"}))
		}, do("[10.0.0.1:32767 10.0.0.1:32767 10.0.0.2:8080 10.0.0.3:80]")},
		"who is left out": {func(w *world) {
			w.service(http)
			w.edit("b", func(m *registry.Machine) { m.Address = "" })
			w.pod("no-address", "b")
			w.pod("unready", "a", unready)
			w.pod("leaving", "a", func(p *registry.Pod) { p.Report.Leaving = true })
			w.pod("unreported", "a", func(p *registry.Pod) { p.Report = nil })
			w.pod("relabelled", "a", relabelled)
			w.pod("elsewhere", "a", elsewhere)
		}, do("[]")},
		"a machine that does not serve the peer port": {func(w *world) {
			onEach(w)
			w.pod("published", "b", hostPort(8080))
			w.edit("b", func(m *registry.Machine) { m.Unserved = map[string]string{"web": "the port is taken"} })
		}, do("[10.0.0.1:32767 10.0.0.2:8080 10.0.0.3:32767]")},
		"publishNotReadyAddresses": {func(w *world) {
			w.service(http).PublishNotReadyAddresses = true
			w.pod("unready", "a", unready)
			w.pod("over", "b", failed)
			w.pod("no-sandbox", "c", unready, func(p *registry.Pod) { p.Report.Status.PodIP = "" })
		}, do("[10.0.0.1:32767]")},
		"the first port, and ports by name": {func(w *world) {
			w.service(corev1.ServicePort{Name: "first"}, corev1.ServicePort{Name: "second", TargetPort: intstr.FromString("admin")})
			w.pod("1", "a", hostPort(8080), withPort(corev1.ContainerPort{Name: "admin", ContainerPort: 90}))
			w.pod("no-ports", "b")
		}, do("[10.0.0.1:8080]", "map[second:[10.0.0.1:32766]]")},
		"a silent machine goes at once": {func(w *world) {
			onEach(w)
			stored(w, "10.0.0.1:32767", "10.0.0.2:32767", "10.0.0.3:32767")
			w.silence("b")
		}, do("[10.0.0.1:32767 10.0.0.3:32767]")},
		"unless that leaves none": {func(w *world) {
			onEach(w)
			w.silence("a", "b", "c")
		}, do("[10.0.0.1:32767 10.0.0.2:32767 10.0.0.3:32767]")},
		"after an outage a silent machine neither goes nor comes": {func(w *world) {
			onEach(w)
			stored(w, "10.0.0.1:32767", "10.0.0.2:32767")
			w.silence("b", "c")
			w.settling = true
		}, nil},
		"no pods is no change": {func(w *world) {
			w.service(http)
			stored(w)
		}, nil},
		"no selector": {func(w *world) {
			w.service(http).Selector = nil
			w.pod("p", "a")
			stored(w, "192.0.2.1:80")
		}, nil},
	})
}
