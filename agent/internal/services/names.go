package services

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/network/dnsfiles"
	"podagent/internal/cluster/servicevars"
)

// record is one address of a name.
type record struct {
	namespace, name string
	address         netip.Addr
}

func (r record) compare(other record) int {
	return cmp.Or(cmp.Compare(r.namespace, other.namespace), cmp.Compare(r.name, other.name), r.address.Compare(other.address))
}

func (e *entry) records() []record {
	namespace, name := e.Object.Namespace, e.Object.Name
	var records []record
	if clusterIP := e.wanted.ClusterIP; clusterIP.IsValid() && !e.unsupported {
		records = append(records, record{namespace, name, clusterIP})
	}
	addMember := func(address netip.Addr, hostname string) {
		if !hasGateway(e.Object) || e.unsupported {
			records = append(records, record{namespace, name, address})
		}
		if hostname != "" {
			records = append(records, record{namespace, hostname + "." + name, address})
		}
	}
	for _, pod := range e.pods {
		hostname := ""
		if spec := &pod.Object.Spec; spec.Subdomain == name {
			hostname = spec.Hostname
		}
		addMember(addressOf(pod.Sandbox.IP), hostname)
	}
	for _, one := range e.Listed {
		addMember(one.Address, one.Hostname)
	}
	return records
}

// Hosts returns the Services' names as a pod in the namespace sees them. Until
// a World that is not Stale has been taken in, known is false and the list lacks
// the pods' own addresses: it will do for a new hosts file, but not to replace one.
func (m *Manager) Hosts(namespace string) (hosts []dnsfiles.Host, known bool) {
	view := m.view.Load()
	for _, r := range view.records {
		long := r.name + "." + r.namespace
		names := []string{r.name, long, long + ".svc", long + ".svc.cluster.local"}
		if r.namespace != namespace {
			names = names[1:]
		}
		hosts = append(hosts, dnsfiles.Host{IP: r.address.String(), Names: names})
	}
	return hosts, view.known
}

// Env returns the variables that tell a container of its namespace's Services.
func (m *Manager) Env(namespace string) []container.EnvVar {
	var env []container.EnvVar
	for _, status := range m.view.Load().statuses {
		if status.Namespace == namespace && status.hasVariables() {
			env = append(env, status.variables()...)
		}
	}
	return env
}

func (s Status) hasVariables() bool { return addressOf(s.ClusterIP).IsValid() && len(s.Ports) > 0 }

func (s Status) variables() []container.EnvVar {
	ports := make([]corev1.ServicePort, len(s.Ports))
	for i, port := range s.Ports {
		ports[i] = corev1.ServicePort{Name: port.Name, Protocol: port.Protocol, Port: port.Port}
	}
	var env []container.EnvVar
	for name, value := range servicevars.Of(s.Name, s.ClusterIP, ports) {
		env = append(env, container.EnvVar{Name: name, Value: value})
	}
	return env
}

// sameVariables is whether Env gives the same for both lists.
func sameVariables(a, b []Status) bool {
	bare := func(s Status) bool { return !s.hasVariables() }
	return slices.EqualFunc(slices.DeleteFunc(slices.Clone(a), bare), slices.DeleteFunc(slices.Clone(b), bare), func(a, b Status) bool {
		return a.Namespace == b.Namespace && slices.Equal(a.variables(), b.variables())
	})
}
