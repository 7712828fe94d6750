package registry

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
)

func TestServiceLifeCycle(t *testing.T) {
	r := newRig(t)
	service := newService("web", corev1.ServiceTypeLoadBalancer, 80)
	created := must(r.CreateService(r.ctx, service))
	equal(t, created.PeerPorts, []int32{32767})
	equal(t, must(r.GetService(r.ctx, "web")), created)
	equal(t, must(r.ListServices(r.ctx, Query{})), []Service{created})
	equal(t, r.value(cluster.EndpointsPrefix+"web"), `{"id":"web","endpoints":[]}`)
	r.is(failure(r.CreateService(r.ctx, service)), ErrAlreadyExists)
	for _, port := range []int32{80, 32767} {
		r.is(failure(r.CreateService(r.ctx, newService("rival", corev1.ServiceTypeLoadBalancer, port))), ErrConflict, `held by service "web"`)
	}
	udp := newService("udp", corev1.ServiceTypeLoadBalancer, 80)
	udp.Spec.Ports[0].Protocol = corev1.ProtocolUDP
	r.is(failure(r.UpdateService(r.ctx, udp)), ErrNotFound)
	must(r.CreateService(r.ctx, udp))
	r.is(r.DeleteService(r.ctx, "udp"), nil)
	udp.Spec.ClusterIP = corev1.ClusterIPNone
	r.is(failure(r.CreateService(r.ctx, udp)), ErrInvalid, "headless")

	for _, bad := range []string{"web:80", "10.0.0.1", "10.0.0.1:0", "0.0.0.0:80", "[::1]:80"} {
		r.is(r.UpdateEndpoints(r.ctx, Endpoints{ID: "web", Endpoints: []string{bad}}), ErrInvalid, bad)
		r.is(r.UpdateEndpoints(r.ctx, Endpoints{ID: "web", Ports: map[string][]string{"a": {bad}}}), ErrInvalid, bad)
	}
	r.is(r.UpdateEndpoints(r.ctx, Endpoints{ID: "web", Ports: map[string][]string{"a": nil}}), nil)
	equal(t, r.value(cluster.EndpointsPrefix+"web"), `{"id":"web","endpoints":[],"ports":{"a":[]}}`)
	endpoints := Endpoints{ID: "web", Endpoints: []string{"10.0.0.1:80", "10.0.0.1:80"}}
	r.is(r.UpdateEndpoints(r.ctx, endpoints), nil)
	must(r.UpdateService(r.ctx, newService("web", corev1.ServiceTypeLoadBalancer, 81)))
	r.is(failure(r.UpdateService(r.ctx, created.Object)), ErrConflict, "has changed")
	equal(t, must(r.GetEndpoints(r.ctx, "web")), endpoints)
	equal(t, must(r.ListEndpoints(r.ctx)), []Endpoints{endpoints})

	r.is(r.DeleteService(r.ctx, "web"), nil)
	r.is(r.DeleteService(r.ctx, "web"), ErrNotFound)
	r.is(r.UpdateEndpoints(r.ctx, endpoints), ErrNotFound)
	equal(t, r.keys(cluster.ServiceTree), nil)
}

func TestPortAllocation(t *testing.T) {
	r := newRig(t)
	must(r.CreatePod(r.ctx, newPod("placed", "m1", 30000)))
	must(r.CreatePod(r.ctx, newPod("pending", "", 32767)))
	controller := newController("rc")
	controller.Spec.Template.Spec = newPod("x", "", 30001).Spec
	must(r.CreateController(r.ctx, controller))
	r.put(cluster.MachinesPrefix+"m1", `{"local": {"ports": [{"port": 32766, "protocol": "TCP"}]}}`)
	must(r.CreateService(r.ctx, newService("other", corev1.ServiceTypeLoadBalancer, 30002)))
	nodePort := func(ports ...int32) *corev1.Service { return newService("web", corev1.ServiceTypeNodePort, ports...) }
	check := func(service Service, peers, nodes []int32) {
		t.Helper()
		var got []int32
		for _, port := range service.Object.Spec.Ports {
			got = append(got, port.NodePort)
		}
		equal(t, [][]int32{service.PeerPorts, got}, [][]int32{peers, nodes})
	}
	check(must(r.CreateService(r.ctx, nodePort(80, 443))), []int32{32764, 32763}, []int32{30003, 30004})
	r.is(r.DeleteService(r.ctx, "other"), nil)
	check(must(r.UpdateService(r.ctx, nodePort(22, 443, 80))), []int32{32762, 32763, 32764}, []int32{30002, 30004, 30003})
	check(must(r.UpdateService(r.ctx, nodePort(23, 80, 443))), []int32{32762, 32764, 32763}, []int32{30002, 30003, 30004})
	check(must(r.UpdateService(r.ctx, newService("web", corev1.ServiceTypeClusterIP, 32762))), []int32{32761}, []int32{0})
}

func TestPortsRunOut(t *testing.T) {
	p := ports{taken: map[int32]bool{}}
	for number := int32(firstPort); number <= lastPort; number++ {
		p.taken[number] = true
	}
	err := p.allocate(&Service{Object: newService("web", corev1.ServiceTypeClusterIP, 80)}, Service{Object: &corev1.Service{}})
	rig{t: t}.is(err, ErrConflict, "all taken")
}

func TestPodsAndServicesKeepOffEachOthersPorts(t *testing.T) {
	r := newRig(t)
	web := must(r.CreateService(r.ctx, newService("web", corev1.ServiceTypeNodePort, 80)))
	must(r.CreatePod(r.ctx, newPod("old", "a", 80, 30500)))
	for _, port := range []int32{web.PeerPorts[0], web.Object.Spec.Ports[0].NodePort} {
		r.is(failure(r.CreatePod(r.ctx, newPod("new", "a", port))), ErrConflict, `by service "web"`)
		r.is(failure(r.UpdatePod(r.ctx, newPod("old", "a", port))), ErrConflict, `by service "web"`)
	}
	web.Object.Spec.Ports[0].NodePort = 30500
	r.is(failure(r.UpdateService(r.ctx, web.Object)), ErrConflict, "a pod has its node port 30500")
}

func TestFreedPeerPortComesBackLast(t *testing.T) {
	r := newRig(t)
	create := func(id string) int32 {
		return must(r.CreateService(r.ctx, newService(id, corev1.ServiceTypeClusterIP, 80))).PeerPorts[0]
	}
	freed := create("old")
	r.is(r.DeleteService(r.ctx, "old"), nil)
	equal(t, create("new"), freed-1)
	r.put(peerCursorKey, fmt.Sprint(lowestFreshPeer))
	equal(t, []int32{create("wrapped"), create("next")}, []int32{freed, freed - 2})
}
