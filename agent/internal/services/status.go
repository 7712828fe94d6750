package services

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/network/ports"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/store"
)

// State is how far a Service is from being as declared.
type State int

// The states. Those from Waiting on come with a Reason.
const (
	Settled State = iota
	// Waiting passes by itself.
	Waiting
	// Failing is tried again.
	Failing
	// Unsupported lasts until a person acts, so is not worth waiting on.
	Unsupported
)

// Status is how a Service stands.
type Status struct {
	Namespace string             `json:"namespace"`
	Name      string             `json:"name"`
	Type      corev1.ServiceType `json:"type"`
	// ClusterIP is "None" for a headless Service.
	ClusterIP string       `json:"clusterIP,omitempty"`
	Ports     []PortStatus `json:"ports"`
	Reason    string       `json:"reason,omitempty"`
	Message   string       `json:"message,omitempty"`
	State     State        `json:"-"`
	// Settled means programmed and published as Object declares.
	Settled bool            `json:"-"`
	Object  *corev1.Service `json:"-"`
	// Targets has, while an earlier version fills in, each serving pod's port for each of Object's.
	Targets map[types.UID][]uint16 `json:"-"`
}

// PortStatus is one port of a Service.
type PortStatus struct {
	Name      string          `json:"name,omitempty"`
	Protocol  corev1.Protocol `json:"protocol"`
	Port      int32           `json:"port"`
	HostPorts []int32         `json:"hostPorts,omitempty"`
	Endpoints []string        `json:"endpoints"`
	// Message says why there are no endpoints.
	Message string `json:"message,omitempty"`
}

func (t *Table) status(e *entry, network Condition) Status {
	service := e.Object
	status := Status{
		Namespace: service.Namespace,
		Name:      service.Name,
		Type:      cmp.Or(service.Spec.Type, corev1.ServiceTypeClusterIP),
		Ports:     make([]PortStatus, len(service.Spec.Ports)),
		Object:    service,
		Targets:   e.targets(),
	}
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		status.ClusterIP = corev1.ClusterIPNone
	} else if e.clusterIP.IsValid() {
		status.ClusterIP = e.clusterIP.String()
	}
	for i, port := range service.Spec.Ports {
		status.Ports[i] = portStatus(service.Spec.Type, port, e.routes[i].Endpoints)
		status.Ports[i].HostPorts = slices.DeleteFunc(status.Ports[i].HostPorts, func(hostPort int32) bool {
			return slices.ContainsFunc(e.Entry.Controller.Yielded, func(left store.YieldedPort) bool {
				return left.HostPort == hostPort && left.Protocol == port.Protocol
			})
		})
		switch {
		case len(status.Ports[i].Endpoints) > 0, service.Spec.Type == corev1.ServiceTypeExternalName:
		case len(e.pods) == 0 && len(e.Listed) > 0:
			status.Ports[i].Message = fmt.Sprintf("no listed address has a %s port named %q, and the names must be the same", protocol(port.Protocol), port.Name)
		case len(e.pods) == 0:
			status.Ports[i].Message = e.unserved
		default:
			status.Ports[i].Message = fmt.Sprintf("no ready pod has a %s port named %q", protocol(port.Protocol), port.TargetPort.StrVal)
		}
	}
	state, why, message := t.state(e, network)
	status.State, status.Settled, status.Reason, status.Message = state, state == Settled, string(why), message
	return status
}

func portStatus(serviceType corev1.ServiceType, port corev1.ServicePort, endpoints []netip.AddrPort) PortStatus {
	status := PortStatus{Name: port.Name, Protocol: protocol(port.Protocol), Port: port.Port, Endpoints: make([]string, len(endpoints))}
	if serviceType == corev1.ServiceTypeLoadBalancer {
		status.HostPorts = []int32{port.Port}
	}
	if port.NodePort != 0 && !slices.Contains(status.HostPorts, port.NodePort) {
		status.HostPorts = append(status.HostPorts, port.NodePort)
	}
	for i, endpoint := range endpoints {
		status.Endpoints[i] = endpoint.String()
	}
	return status
}

// Condition is how the network stands, which each Service shares. The zero value is all being well.
type Condition struct {
	State   State
	Reason  reason.Reason
	Message string
}

func (t *Table) state(e *entry, network Condition) (state State, why reason.Reason, message string) {
	p, headless := t.publishers[e.key], e.Object.Spec.ClusterIP == corev1.ClusterIPNone
	switch {
	case p != nil && errors.Is(p.retry.Err, ports.ErrTaken) && len(t.publishedBy(e)) > 0:
		return Failing, reason.HostPortUnavailable, "the new ports wait, and the old ones go on: " + p.retry.Err.Error()
	case p != nil && errors.Is(p.retry.Err, ports.ErrTaken):
		return Failing, reason.HostPortUnavailable, p.retry.Err.Error()
	case e.standingIn && len(e.pods) > 0:
		return Waiting, reason.AwaitingPods, "the pods of its earlier selector go on serving, as " + e.unserved
	case network.State == Unsupported && headless:
		return Settled, "", ""
	case network.State == Unsupported && hasClusterIP(e.Object):
		return Unsupported, network.Reason, network.Message + "; meanwhile its names lead straight to its ready pods"
	case network.State != Settled:
		return network.State, network.Reason, network.Message
	case hasClusterIP(e.Object) && !e.clusterIP.IsValid():
		return Failing, reason.NoAddress, "the top of the pod network " + t.book.Network.String() + " has no free address: delete a Service, or give a larger -pod_cidr"
	case p != nil && p.retry.Err != nil:
		return Failing, reason.RuntimeUnavailable, p.retry.Err.Error()
	case !slices.Equal(t.publishedBy(e), e.Entry.Controller.Published):
		return Waiting, reason.Pending, "its host ports are being checked"
	}
	return Settled, "", ""
}
