package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/services"
	"podagent/agent/internal/store"
	"podagent/manifests"
)

func (w *World) service(e store.Entry) *corev1.Service {
	service := *cmp.Or(e.Controller.Service, e.Service)
	for _, s := range w.Services {
		if s.Namespace == service.Namespace && s.Name == service.Name && service.Spec.ClusterIP == "" && s.ClusterIP != corev1.ClusterIPNone {
			service.Spec.ClusterIP = s.ClusterIP
		}
	}
	if service.Spec.ClusterIP != "" {
		service.Spec.ClusterIPs = []string{service.Spec.ClusterIP}
	}
	if address := cmp.Or(service.Annotations[manifests.HostIP], w.Host.IP); address != "" && service.Spec.Type == corev1.ServiceTypeLoadBalancer {
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
	}
	return &service
}

func (w *World) endpointSlices() []Object {
	var all []Object
	for e := range w.Store.OfKind(manifests.KindService) {
		if len(e.Service.Spec.Selector) == 0 {
			continue
		}
		for _, slice := range w.slicesOf(e) {
			all = append(all, Object{Value: slice, Holder: w.Store.HeldBy(e)})
		}
	}
	return all
}

// slicesOf has one slice for each set of ports, as named ports differ between pods.
func (w *World) slicesOf(e store.Entry) []*discoveryv1.EndpointSlice {
	byPorts := map[string]*discoveryv1.EndpointSlice{}
	var routed services.Status
	if i := slices.IndexFunc(w.Services, func(s services.Status) bool { return s.Namespace == e.Namespace && s.Name == e.Name }); i >= 0 {
		routed = w.Services[i]
	}
	for _, report := range w.Pods {
		ports, selected := services.Targets(e.Service, report.InForce())
		// The status may be of the edit before.
		if actual, serves := routed.Targets[report.UID]; serves && len(actual) == len(e.Service.Spec.Ports) {
			ports, selected = actual, true
		}
		if !selected || report.Object.Status.PodIP == "" {
			continue
		}
		id := fmt.Sprint(ports)
		if byPorts[id] == nil {
			byPorts[id] = newSlice(e, ports)
		}
		byPorts[id].Endpoints = append(byPorts[id].Endpoints, w.endpoint(e.Service, report))
	}
	if len(byPorts) == 0 {
		return []*discoveryv1.EndpointSlice{newSlice(e, nil)}
	}
	for _, slice := range byPorts {
		slices.SortFunc(slice.Endpoints, func(a, b discoveryv1.Endpoint) int { return strings.Compare(a.TargetRef.Name, b.TargetRef.Name) })
	}
	return slices.Collect(maps.Values(byPorts))
}

func newSlice(e store.Entry, targets []uint16) *discoveryv1.EndpointSlice {
	uid := store.DerivedUID(string(e.UID), fmt.Sprint(targets))
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: e.Namespace, Name: e.Name + "-" + string(uid[:8]), Generation: 1,
			Labels:          map[string]string{discoveryv1.LabelServiceName: e.Name, discoveryv1.LabelManagedBy: "podagent"},
			OwnerReferences: controlledBy(e.Kind, e.Name, e.UID),
		},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	identify(slice, KindEndpointSlice, uid, e.Created)
	for i, target := range targets {
		if port := &e.Service.Spec.Ports[i]; target != 0 {
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, Port: new(int32(target)), AppProtocol: port.AppProtocol})
		}
	}
	return slice
}

func (w *World) endpoint(service *corev1.Service, pod *status.Report) discoveryv1.Endpoint {
	leaving := pod.Object.DeletionTimestamp != nil
	return discoveryv1.Endpoint{
		Addresses: []string{pod.Object.Status.PodIP},
		Conditions: discoveryv1.EndpointConditions{
			Ready: new(!leaving && (pod.Ready || service.Spec.PublishNotReadyAddresses)), Serving: new(pod.Ready), Terminating: &leaving,
		},
		NodeName:  new(w.Host.Name),
		TargetRef: &corev1.ObjectReference{Kind: string(manifests.KindPod), Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	}
}
