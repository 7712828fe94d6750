package controllers

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/store"
)

// firstNodePort begins the range that Kubernetes allocates from.
const firstNodePort = 30000

// stepServices gives each Service its node ports, and says which host ports it is to have.
func stepServices(tx *store.Tx, keys []Key) {
	for _, key := range keys {
		if e := tx.Get(key); e.Service != nil && e.Controller.Service == nil {
			if filled := WithNodePorts(tx.Snapshot, e); maps.Equal(filled.NodePorts, e.NodePorts) {
				tx.PutStatus(filled)
			} else {
				tx.Put(filled)
			}
		}
	}
	for _, key := range keys {
		e := tx.Get(key)
		if e.Service == nil {
			continue
		}
		ports, yielded := podspec.PublishedPorts(e.Controller.Service), []store.YieldedPort(nil)
		if e.Peering != nil {
			ports, yielded = yield(tx.Snapshot, append(ports, podspec.PeerPorts(e.Service, e.Peering)...))
		}
		if !slices.Equal(yielded, e.Controller.Yielded) || !slices.Equal(ports, e.Controller.Published) {
			e.Controller.Published, e.Controller.Yielded = ports, yielded
			tx.PutStatus(e)
		}
	}
}

// WithNodePorts returns a Service's entry with its node ports. It keeps each port's allocation through
// edits. A port that is new takes over that of one which is gone, since it may only have been renumbered.
func WithNodePorts(in *store.Snapshot, e store.Entry) store.Entry {
	service, allocated := e.Service.DeepCopy(), map[string]int32{}
	ports := service.Spec.Ports
	name := func(port *corev1.ServicePort) string { return fmt.Sprintf("%d/%s", port.Port, port.Protocol) }
	used := func(choice int32) bool {
		return slices.ContainsFunc(ports, func(other corev1.ServicePort) bool { return other.NodePort == choice })
	}
	// fill gives each port that lacks one the first of its choices that the Service does not use.
	fill := func(choices func(*corev1.ServicePort) []int32) {
		for i := range ports {
			if ports[i].NodePort != 0 {
				continue
			}
			for _, choice := range choices(&ports[i]) {
				if !used(choice) {
					ports[i].NodePort, allocated[name(&ports[i])] = choice, choice
					break
				}
			}
		}
	}
	if service.Spec.Type == corev1.ServiceTypeNodePort {
		fill(func(port *corev1.ServicePort) []int32 { return []int32{e.NodePorts[name(port)]} })
		fill(func(*corev1.ServicePort) []int32 { return slices.Sorted(maps.Values(e.NodePorts)) })
		free := int32(firstNodePort)
		fill(func(*corev1.ServicePort) []int32 {
			for used(free) || in.WantHostPort(free) != nil {
				free++
			}
			return []int32{free}
		})
	}
	e.NodePorts, e.Controller.Service = allocated, service
	return e
}

// yield lets this machine's own pods and Services win a port from a Service of the
// registry. That is on every machine, so a pod could go nowhere else.
func yield(in *store.Snapshot, wanted []container.PortMapping) (kept []container.PortMapping, yielded []store.YieldedPort) {
	for _, port := range wanted {
		rivals := in.WantHostPort(port.HostPort)
		if i := slices.IndexFunc(rivals, func(e store.Entry) bool { return slices.ContainsFunc(ownPorts(e), port.Overlaps) }); i >= 0 {
			yielded = append(yielded, store.YieldedPort{PortMapping: port, To: rivals[i].Key()})
		} else {
			kept = append(kept, port)
		}
	}
	return kept, yielded
}

// ownPorts returns the host ports of a pod, or of a Service that is this machine's alone.
func ownPorts(e store.Entry) []container.PortMapping {
	switch {
	case e.Pod != nil:
		return podspec.HostPorts(e.Pod)
	case e.Controller.Service != nil && e.Peering == nil:
		return podspec.PublishedPorts(e.Controller.Service)
	}
	return nil
}

// yieldingTo returns the Services of the registry that want a host port which a change takes or frees.
func yieldingTo(in *store.Snapshot, change store.Change) (services []Key) {
	for _, port := range slices.Concat(change.Before.HostPorts(), change.After.HostPorts()) {
		for _, e := range in.WantHostPort(port) {
			if e.Peering != nil {
				services = append(services, e.Key())
			}
		}
	}
	return services
}
