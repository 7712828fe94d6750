package services

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"podagent/internal/kinds"
)

// Listed is a ready address that somebody has declared for a Service.
type Listed struct {
	Address  netip.Addr
	Hostname string
	Ports    []corev1.EndpointPort
}

// ListedIn returns what a slice gives its Service.
func ListedIn(slice *discoveryv1.EndpointSlice) (listed []Listed) {
	ports := kinds.PortsOf(slice)
	for _, endpoint := range slice.Endpoints {
		if address := addressOf(endpoint.Addresses[0]); address.IsValid() && slice.AddressType == discoveryv1.AddressTypeIPv4 && ptr.Deref(endpoint.Conditions.Ready, true) {
			listed = append(listed, Listed{address, ptr.Deref(endpoint.Hostname, ""), ports})
		}
	}
	return listed
}

// Mirror words each subset of an Endpoints as a slice, which has no metadata.
func Mirror(endpoints *corev1.Endpoints) (mirrored []*discoveryv1.EndpointSlice) {
	for _, subset := range endpoints.Subsets {
		slice := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4}
		for _, port := range subset.Ports {
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &port.Port, Protocol: &port.Protocol, AppProtocol: port.AppProtocol})
		}
		for i, address := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
			endpoint := discoveryv1.Endpoint{Addresses: []string{address.IP}, Conditions: discoveryv1.EndpointConditions{Ready: new(i < len(subset.Addresses))}}
			if address.Hostname != "" {
				endpoint.Hostname = &address.Hostname
			}
			if addressOf(address.IP).IsValid() {
				slice.Endpoints = append(slice.Endpoints, endpoint)
			}
		}
		mirrored = append(mirrored, slice)
	}
	return mirrored
}

// portFor returns its port of the same name and protocol, or zero.
func (l Listed) portFor(port corev1.ServicePort) uint16 {
	for _, own := range l.Ports {
		if own.Name == port.Name && own.Protocol == protocol(port.Protocol) {
			return uint16(own.Port)
		}
	}
	return 0
}

// with adds the listed addresses that have the port.
func (r Route) with(listed []Listed, port corev1.ServicePort) Route {
	for _, one := range listed {
		if number := one.portFor(port); number != 0 {
			r.Endpoints = append(r.Endpoints, netip.AddrPortFrom(one.Address, number))
		}
	}
	slices.SortFunc(r.Endpoints, netip.AddrPort.Compare)
	r.Endpoints = slices.Compact(r.Endpoints)
	return r
}
