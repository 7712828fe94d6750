package services

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/reason"
)

// State is how far a Service is from being as declared.
type State int

// The states. Those from Waiting on come with a Reason.
const (
	// Programming: its rules are being written.
	Programming State = iota
	Settled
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

// Statuses returns every Service, by namespace and name. What they point to is shared.
func (m *Manager) Statuses() []Status { return append([]Status{}, m.view.Load().statuses...) }

func (m *Manager) status(e *entry) Status {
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
	} else if e.wanted.ClusterIP.IsValid() {
		status.ClusterIP = e.wanted.ClusterIP.String()
	}
	for i, port := range service.Spec.Ports {
		status.Ports[i] = portStatus(service.Spec.Type, port, e.wanted.Routes[i].Endpoints)
		status.Ports[i].HostPorts = slices.DeleteFunc(status.Ports[i].HostPorts, func(hostPort int32) bool {
			return slices.ContainsFunc(e.Unpublished, func(left corev1.ContainerPort) bool {
				return left.HostPort == hostPort && left.Protocol == port.Protocol
			})
		})
		switch {
		case len(status.Ports[i].Endpoints) > 0:
		case len(e.pods) == 0 && len(e.Listed) > 0:
			status.Ports[i].Message = fmt.Sprintf("no listed address has a %s port named %q, and the names must be the same", protocol(port.Protocol), port.Name)
		case len(e.pods) == 0:
			status.Ports[i].Message = e.unserved
		default:
			status.Ports[i].Message = fmt.Sprintf("no ready pod has a %s port named %q", protocol(port.Protocol), port.TargetPort.StrVal)
		}
	}
	state, why, message := m.state(e)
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

func (m *Manager) state(e *entry) (state State, why reason.Reason, message string) {
	switch {
	case e.Reason == "" && e.standingIn && len(e.pods) > 0:
		return Waiting, reason.AwaitingPods, "the pods of its earlier selector go on serving, as " + e.unserved
	case e.Reason != "":
		return Failing, reason.Reason(e.Reason), e.Message
	case !hasGateway(e.Object):
		return Settled, "", ""
	case !e.wanted.ClusterIP.IsValid() && m.lookup.failure.err != nil:
		return Failing, reason.NoAddress, m.lookup.failure.err.Error()
	case !e.wanted.ClusterIP.IsValid() && m.book.Subnet.IsValid():
		return Failing, reason.NoAddress, "the top of the pod network " + m.book.Subnet.String() + " has no free address: delete a Service, or give the runtime larger subnets"
	case e.failure.err != nil:
		return e.problem()
	case e.Gateway.ID == "" || e.applied == nil:
		return Waiting, reason.Pending, "its gateway is not ready yet"
	case !e.upToDate():
		return Programming, "", ""
	}
	return Settled, "", ""
}
