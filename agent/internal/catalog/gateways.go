package catalog

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/podspec"
	"podagent/agent/internal/workloads"
	"podagent/manifests"
)

// firstNodePort begins the range that Kubernetes allocates from.
const firstNodePort = 30000

// Services gives each Service its node ports and its gateway. It returns the
// Services, sorted, with those ports filled in.
func (c *Catalog) Services() []*corev1.Service {
	var keys []Key
	for key := range c.managed {
		if key.Kind == manifests.KindService {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, compareKeys)
	for _, key := range keys {
		if e := c.get(key); e.filled == nil {
			before := e.NodePorts
			if c.fillNodePorts(&e); maps.Equal(before, e.NodePorts) {
				c.note(e)
			} else {
				c.set(e)
			}
		}
	}
	var services []*corev1.Service
	rivals := sync.OnceValue(c.rivals)
	for _, key := range keys {
		e := c.get(key)
		ports, yielded := publishedPorts(e.filled), e.yielded
		if e.yielded = nil; e.Peering != nil {
			ports, e.yielded = giveWay(append(ports, peerPorts(e)...), rivals())
		}
		if !slices.Equal(yielded, e.yielded) {
			c.note(e)
			c.untold = true
		}
		services = append(services, e.filled)
		gateway := PodKey(key.Namespace, podspec.GatewayName(key.Name))
		if e.Service.Spec.ClusterIP != corev1.ClusterIPNone {
			c.putOwned(e, workloads.Pod{Object: podspec.Gateway(key.Namespace, key.Name, ports)})
		} else if _, exists := c.lookup(gateway); exists {
			c.remove(gateway)
		}
	}
	return services
}

// fillNodePorts keeps each port's allocation through edits. A port that is new
// takes over that of one which is gone, since it may only have been renumbered.
func (c *Catalog) fillNodePorts(e *entry) {
	e.filled = e.Service.DeepCopy()
	ports := e.filled.Spec.Ports
	name := func(port *corev1.ServicePort) string { return fmt.Sprintf("%d/%s", port.Port, port.Protocol) }
	allocated := map[string]int32{}
	// fill gives each port that lacks one the first of its choices that the Service does not use.
	fill := func(choices func(*corev1.ServicePort) []int32) {
		for i := range ports {
			if ports[i].NodePort != 0 {
				continue
			}
			for _, choice := range choices(&ports[i]) {
				if !slices.ContainsFunc(ports, func(other corev1.ServicePort) bool { return other.NodePort == choice }) {
					ports[i].NodePort, allocated[name(&ports[i])] = choice, choice
					break
				}
			}
		}
	}
	if e.Service.Spec.Type == corev1.ServiceTypeNodePort {
		fill(func(port *corev1.ServicePort) []int32 {
			return []int32{e.NodePorts[name(port)], c.recoveredNodePort(e, port)}
		})
		fill(func(*corev1.ServicePort) []int32 { return slices.Sorted(maps.Values(e.NodePorts)) })
		fill(func(*corev1.ServicePort) []int32 {
			taken, free := slices.AppendSeq(c.hostPorts(), maps.Values(allocated)), int32(firstNodePort)
			for slices.Contains(taken, free) {
				free++
			}
			return []int32{free}
		})
	}
	e.NodePorts = allocated
}

// recoveredNodePort is the one that a gateway still publishes though the
// Service's record was lost, or zero.
func (c *Catalog) recoveredNodePort(e *entry, port *corev1.ServicePort) int32 {
	gateway := c.get(PodKey(e.Namespace, podspec.GatewayName(e.Name))).Pod
	if gateway == nil || e.NodePorts != nil {
		return 0
	}
	for _, published := range podspec.HostPorts(gateway) {
		if published.ContainerPort == port.Port && published.Protocol == port.Protocol && published.HostPort >= firstNodePort {
			return published.HostPort
		}
	}
	return 0
}

// hostPorts lists the ports that anything declared asks for or was given.
func (c *Catalog) hostPorts() []int32 {
	var ports []int32
	for _, e := range c.all() {
		ports = slices.AppendSeq(ports, maps.Values(e.NodePorts))
		if e.Service != nil {
			for _, port := range publishedPorts(e.Service) {
				ports = append(ports, port.HostPort)
			}
		} else if pod := e.podOrTemplate(); pod != nil {
			for _, port := range podspec.HostPorts(pod) {
				ports = append(ports, port.HostPort)
			}
		}
	}
	return ports
}

func publishedPorts(service *corev1.Service) []corev1.ContainerPort {
	var published []corev1.ContainerPort
	for _, port := range service.Spec.Ports {
		onHost := []int32{port.NodePort}
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer && port.Port != port.NodePort {
			onHost = append(onHost, port.Port)
		}
		for _, hostPort := range onHost {
			if hostPort != 0 && service.Spec.Type != corev1.ServiceTypeClusterIP {
				published = append(published, corev1.ContainerPort{
					HostIP: service.Annotations[manifests.HostIP], HostPort: hostPort, ContainerPort: port.Port, Protocol: port.Protocol,
				})
			}
		}
	}
	return published
}
