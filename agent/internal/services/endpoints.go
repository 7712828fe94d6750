package services

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podagent/internal/cluster/targetport"

	"podagent/agent/source"
)

// Route is one port with its endpoints, which are sorted. One that is repeated gets a larger share.
type Route struct {
	Protocol  corev1.Protocol
	Port      uint16
	Endpoints []netip.AddrPort
}

func (r Route) group(service key) string {
	return string(service) + "/" + string(r.Protocol) + "/" + strconv.Itoa(int(r.Port))
}

func hasClusterIP(service *corev1.Service) bool {
	return service.Spec.ClusterIP != corev1.ClusterIPNone && service.Spec.Type != corev1.ServiceTypeExternalName
}

func selects(service *corev1.Service, pod *corev1.Pod) bool {
	if service.Namespace != pod.Namespace {
		return false
	}
	for label, want := range service.Spec.Selector {
		if got, has := pod.Labels[label]; !has || got != want {
			return false
		}
	}
	return len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
}

// addressOf is invalid for a sandbox with no IPv4 address.
func addressOf(ip string) netip.Addr {
	if address, err := netip.ParseAddr(ip); err == nil && address.Is4() {
		return address
	}
	return netip.Addr{}
}

// serving returns the pods that are to get a Service's traffic.
func serving(service *corev1.Service, pods []Backend) []Backend {
	var found []Backend
	for _, pod := range pods {
		if !pod.Leaving && (pod.Ready || service.Spec.PublishNotReadyAddresses) &&
			selects(service, pod.Object) && addressOf(pod.Sandbox.IP).IsValid() {
			found = append(found, pod)
		}
	}
	return found
}

// whyUnserved words the lack of pods, for a Service that serving finds none for.
func whyUnserved(service *corev1.Service, pods []Backend) string {
	switch {
	case len(service.Spec.Selector) == 0:
		return "the Service has no selector, and no Endpoints or EndpointSlice lists a ready address for it"
	case slices.ContainsFunc(pods, func(pod Backend) bool { return !pod.Leaving && selects(service, pod.Object) }):
		return "none of the pods that the Service selects is ready"
	}
	return fmt.Sprintf("no running pod in the namespace %s has the labels %s", service.Namespace, labels.Set(service.Spec.Selector))
}

func route(port corev1.ServicePort, pods []Backend, targetOf func(corev1.ServicePort, *corev1.Pod) uint16) Route {
	var endpoints []netip.AddrPort
	for _, pod := range pods {
		if target := targetOf(port, pod.Object); target != 0 {
			endpoints = append(endpoints, netip.AddrPortFrom(addressOf(pod.Sandbox.IP), target))
		}
	}
	slices.SortFunc(endpoints, netip.AddrPort.Compare)
	return Route{Protocol: protocol(port.Protocol), Port: uint16(port.Port), Endpoints: slices.Compact(endpoints)}
}

// withPeers adds other machines to the routes of a Service's ports, and appends a route for each
// peer port. Those lead to this machine's pods alone, so no connection is passed on twice.
func withPeers(local []Route, peering source.Peering) []Route {
	all := local
	for i, peer := range peering[:min(len(peering), len(local))] {
		if peer.Port != 0 {
			all = append(all, Route{Protocol: all[i].Protocol, Port: uint16(peer.Port), Endpoints: all[i].Endpoints})
		}
		all[i].Endpoints = slices.SortedFunc(slices.Values(slices.Concat(all[i].Endpoints, peer.Remote)), netip.AddrPort.Compare)
	}
	return all
}

func protocol(declared corev1.Protocol) corev1.Protocol { return cmp.Or(declared, corev1.ProtocolTCP) }

// targetPort is zero if the pod has no such port.
func targetPort(port corev1.ServicePort, pod *corev1.Pod) uint16 {
	return uint16(targetport.Of(port, &pod.Spec))
}
