package services

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/network/netd"
)

// View is what a Table held at one moment. It never changes.
type View struct {
	// Known is set once a World that is not Stale has been taken in.
	Known bool
	// Statuses is sorted by namespace and name.
	Statuses []Status
	Names    []netd.Service

	served map[key]revision
	// selecting holds each Service that has routes, also as it was before its last edits.
	selecting []*corev1.Service
	// republished holds those that have changed their host ports.
	republished []key
}

// Names is View's, before the network's condition is known. routed says that cluster IPs work.
func (t *Table) Names(routed bool) (names []netd.Service) {
	for k, address := range t.book.Addresses {
		if namespace, name := k.split(); t.entries[k] == nil && routed {
			names = append(names, netd.Service{Namespace: namespace, Name: name, ClusterIP: address})
		}
	}
	for _, e := range t.sorted {
		names = append(names, e.names(routed))
	}
	return names
}

// View takes what Names has returned.
func (t *Table) View(network Condition, names []netd.Service) *View {
	v := &View{Known: t.known, Names: names, served: t.book.Served}
	for _, e := range t.sorted {
		v.Statuses = append(v.Statuses, t.status(e, network))
		if hasClusterIP(e.Object) {
			v.selecting = append(append(v.selecting, e.Object), e.drained...)
		}
		if p := t.publishers[e.key]; p != nil && p.republished {
			v.republished = append(v.republished, e.key)
		}
	}
	return v
}

// Republished reports whether a Service has changed its host ports since the agent started.
func (v *View) Republished(namespace, name string) bool {
	return slices.Contains(v.republished, keyOf(namespace, name))
}

// Serves reports whether a Service may have given the pod connections, and returns the test for an endpoint being the pod's.
func (v *View) Serves(pod Backend) (selected bool, isItsOwn func(netip.AddrPort) bool) {
	var targets []uint16
	for _, service := range v.selecting {
		ports, selects := Targets(service, pod.Object)
		selected, targets = selected || selects, append(targets, ports...)
	}
	address := addressOf(pod.Sandbox.IP)
	return selected, func(endpoint netip.AddrPort) bool {
		return endpoint.Addr() == address && (!pod.OnHost || slices.Contains(targets, endpoint.Port()))
	}
}
