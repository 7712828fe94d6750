package rest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests"
	"podagent/registry"
)

var services = collection[registry.Service]{
	kind: manifests.KindService,
	list: (*registry.Registry).ListServices,
	get:  (*registry.Registry).GetService,
	create: func(c *call, o manifests.Object) (registry.Service, error) {
		return c.registry.CreateService(c.ctx, o.Service)
	},
	update: func(c *call, o manifests.Object) (registry.Service, error) {
		return c.registry.UpdateService(c.ctx, o.Service)
	},
	declared: func(service registry.Service) manifests.Object { return manifests.Object{Service: service.Object} },
	show:     showServices,
}

type earlyService struct {
	manifests.EarlyService
	CurrentState serviceState `json:"currentState"`
	notes
}

type serviceState struct {
	Type  corev1.ServiceType `json:"type"`
	Ports []servicePort      `json:"ports"`
}

type servicePort struct {
	Name     string          `json:"name,omitempty"`
	Port     int32           `json:"port"`
	Protocol corev1.Protocol `json:"protocol"`
	NodePort int32           `json:"nodePort,omitempty"`
	PeerPort int32           `json:"peerPort,omitempty"`
}

type v1Service struct {
	corev1.Service
	PeerPorts []int32 `json:"peerPorts,omitempty"`
	notes
}

func showServices(c *call, stored []registry.Service) ([]document, error) {
	items := make([]document, len(stored))
	for i, service := range stored {
		shown := *service.Object
		if shown.TypeMeta = v1Kind(manifests.KindService); c.redacts() {
			shown.ObjectMeta = redactMeta(&shown.ObjectMeta)
		}
		if c.v1 {
			items[i] = &v1Service{Service: shown, PeerPorts: service.PeerPorts}
			continue
		}
		state := serviceState{Type: shown.Spec.Type, Ports: make([]servicePort, len(shown.Spec.Ports))}
		for at, port := range shown.Spec.Ports {
			state.Ports[at] = servicePort{Name: port.Name, Port: port.Port, Protocol: port.Protocol, NodePort: port.NodePort}
			if at < len(service.PeerPorts) {
				state.Ports[at].PeerPort = service.PeerPorts[at]
			}
		}
		items[i] = &earlyService{EarlyService: manifests.ServiceToEarly(&shown), CurrentState: state}
	}
	return items, nil
}

func deleteService(c *call) error {
	return c.sendDeleted(c.registry.DeleteService(c.ctx, c.id), fmt.Sprintf("service %q is deleted, with its endpoints", c.id))
}
