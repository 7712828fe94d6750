package services

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/source"
	"podagent/internal/kinds"
)

// Exposure is one place at which a Service, or a pod's host port, is reached.
type Exposure struct {
	// HostIP is a cluster IP unless Published is set. ContainerPort plays no part.
	container.PortMapping
	Published bool
	Endpoints []netip.AddrPort
	// Sources, unless empty, holds the only clients that it admits.
	Sources  []netip.Prefix
	Affinity time.Duration
	// Group is the same for those of one port of a Service.
	Group string
}

// Exposures returns those of all Services, and their cluster IPs.
func (t *Table) Exposures() (all []Exposure, clusterIPs []netip.Addr) {
	for _, e := range t.sorted {
		expose := func(at container.PortMapping, route Route) Exposure {
			return Exposure{PortMapping: at, Endpoints: route.Endpoints, Affinity: affinityOf(e.Object), Group: route.group(e.key)}
		}
		if e.clusterIP.IsValid() {
			clusterIPs = append(clusterIPs, e.clusterIP)
			for _, route := range e.routes[:len(e.Object.Spec.Ports)] {
				all = append(all, expose(container.PortMapping{HostIP: e.clusterIP.String(), HostPort: int32(route.Port), Protocol: route.Protocol}, route))
			}
		}
		for _, mapping := range t.publishedBy(e) {
			at := slices.IndexFunc(e.routes, func(r Route) bool { return int32(r.Port) == mapping.ContainerPort && r.Protocol == mapping.Protocol })
			if at < 0 {
				continue
			}
			published := expose(mapping, e.routes[at])
			if published.Published = true; !e.isPeerPort(mapping) {
				published.Sources = kinds.SourceRanges(e.Object)
			}
			all = append(all, published)
		}
	}
	return all, clusterIPs
}

func affinityOf(service *corev1.Service) time.Duration {
	if service.Spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return 0
	}
	return time.Duration(*service.Spec.SessionAffinityConfig.ClientIP.TimeoutSeconds) * time.Second
}

func (e *entry) isPeerPort(mapping container.PortMapping) bool {
	return slices.ContainsFunc(e.Entry.Peering, func(peer source.Peer) bool { return peer.Port == mapping.ContainerPort })
}
