package controllers

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster/targetport"
	"podagent/registry"
)

// changedEndpoints returns those that differ from what is stored. A Service with no selector keeps what it has.
func changedEndpoints(v view) (changed []registry.Endpoints) {
	if len(v.Services) == 0 {
		return nil
	}
	running := labelIndex{}
	for _, pod := range v.Pods {
		if pod.Report != nil && !pod.Report.Leaving && !finished(pod) && v.Machines[machineOf(pod)].Address != "" {
			running.add(pod)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(v.Services)) {
		service := v.Services[id]
		spec := &service.Object.Spec
		if len(spec.Selector) == 0 {
			continue
		}
		pods := slices.DeleteFunc(running.find(service.Object.Namespace, spec.Selector), func(pod registry.Pod) bool {
			return !ready(pod) && (!spec.PublishNotReadyAddresses || pod.Report.Status.PodIP == "")
		})
		stored, exists := v.Endpoints[id]
		wanted := registry.Endpoints{ID: id, Endpoints: []string{}, Ports: map[string][]string{}}
		for i, port := range spec.Ports {
			var peerPort int32
			if i < len(service.PeerPorts) {
				peerPort = service.PeerPorts[i]
			}
			if i == 0 {
				wanted.Endpoints = addresses(v, id, pods, port, peerPort, stored.Endpoints)
			} else {
				wanted.Ports[port.Name] = addresses(v, id, pods, port, peerPort, stored.Ports[port.Name])
			}
		}
		if !exists || !slices.Equal(wanted.Endpoints, stored.Endpoints) || !maps.EqualFunc(wanted.Ports, stored.Ports, slices.Equal) {
			changed = append(changed, wanted)
		}
	}
	return changed
}

// addresses has one entry for each pod that serves the port.
func addresses(v view, service string, pods []registry.Pod, port corev1.ServicePort, peerPort int32, stored []string) []string {
	heard, unheard := []string{}, []string{}
	for _, pod := range pods {
		number := machinePort(&pod.Object.Spec, port, peerPort)
		machine := v.Machines[machineOf(pod)]
		if number == 0 || number == peerPort && machine.Unserved[service] != "" {
			continue
		}
		address := net.JoinHostPort(machine.Address, strconv.Itoa(int(number)))
		if machine.Alive || v.settling && slices.Contains(stored, address) {
			heard = append(heard, address)
		} else {
			unheard = append(unheard, address)
		}
	}
	if len(heard) == 0 {
		// An agent that is down does not stop its pods, so these are better than none.
		heard = unheard
	}
	slices.Sort(heard)
	return heard
}

// machinePort is where a pod's machine leads to its target port, or zero if it has none.
func machinePort(spec *corev1.PodSpec, port corev1.ServicePort, peerPort int32) int32 {
	target := targetport.Of(port, spec)
	if target == 0 || spec.HostNetwork {
		return target
	}
	for _, each := range targetport.Declared(port, spec) {
		if each.ContainerPort == target && each.HostPort != 0 && (each.HostIP == "" || each.HostIP == "0.0.0.0") {
			return each.HostPort
		}
	}
	return peerPort
}

func protocol(declared corev1.Protocol) corev1.Protocol { return cmp.Or(declared, corev1.ProtocolTCP) }
