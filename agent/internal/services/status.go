package services

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Reasons of a Status, besides those that the World gives.
const (
	// ReasonPending passes by itself.
	ReasonPending = "Pending"
	// ReasonNoAddress means that there is no cluster IP to give.
	ReasonNoAddress = "NoAddress"
	// ReasonFailed is for a failure to program the gateway, which is tried again.
	ReasonFailed = "ProgrammingFailed"
	// ReasonUnsupported lasts until a person acts, so is not worth waiting on.
	ReasonUnsupported = "Unsupported"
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
	// Settled means programmed and published as Object declares.
	Settled bool            `json:"-"`
	Object  *corev1.Service `json:"-"`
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
		case len(e.pods) == 0:
			status.Ports[i].Message = e.unserved
		default:
			status.Ports[i].Message = fmt.Sprintf("no ready pod has a %s port named %q", protocol(port.Protocol), port.TargetPort.StrVal)
		}
	}
	status.Reason, status.Message = m.obstacle(e)
	status.Settled = status.Reason == "" && (!hasGateway(service) || e.upToDate())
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

func (m *Manager) obstacle(e *entry) (reason, message string) {
	switch {
	case e.Reason != "" || !hasGateway(e.Object):
		return e.Reason, e.Message
	case !e.wanted.ClusterIP.IsValid() && m.lookup.failure.err != nil:
		return ReasonNoAddress, m.lookup.failure.err.Error()
	case !e.wanted.ClusterIP.IsValid() && m.book.Subnet.IsValid():
		return ReasonNoAddress, "the top of the pod network " + m.book.Subnet.String() + " has no free address: delete a Service, or give the runtime larger subnets"
	case e.failure.err != nil:
		return e.trouble()
	case e.Gateway.ID == "" || e.applied == nil:
		return ReasonPending, "its gateway is not ready yet"
	}
	return "", ""
}
