package registry

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
	"podagent/manifests"
)

// Node ports are allocated from the bottom of this range, and peer ports from the top.
const firstPort, lastPort = 30000, 32767

// peerCursorKey holds the peer port that was given out last. The next is below it,
// wrapping at lowestFreshPeer, since machines may still lead a freed port to the old Service's pods.
const (
	peerCursorKey   = cluster.Root + "peerPort"
	lowestFreshPeer = lastPort - 1023
)

// ports is what one Service must make room for.
type ports struct {
	others []Service
	// taken has the numbers that are not to be allocated.
	taken map[int32]bool
	// ofPods has those of them that the registry's pods and templates ask for.
	ofPods map[int32]bool
	// cursor is the value of peerCursorKey, or zero.
	cursor int32
}

// portsInUse finds the host ports of everything but the Service with that id.
func (t *txn) portsInUse(kvs []keyValue, id string) ports {
	p, v := ports{taken: map[int32]bool{}}, t.view(nil)
	p.cursor, _ = decode[int32](find(kvs, peerCursorKey), nil) // Without it, the top will do.
	for _, kv := range kvs {
		machine, isPod := machineOfPodKey(kv.key)
		switch {
		case strings.HasPrefix(kv.key, cluster.ServicesPrefix), strings.HasPrefix(kv.key, cluster.MachinesPrefix):
			v.apply(kv)
		case isPod && machine != "", !mayHoldPorts(kv.value):
			// A placed pod is found in its list, along with those written by hand.
		case kv.key == cluster.ListKey(machine):
			entries, _ := new(host).read(kv.value)
			for _, e := range entries {
				p.avoid(e.ports)
			}
		default:
			v.apply(kv)
		}
	}
	for _, record := range v.records.rows {
		p.avoid(cluster.Needs(&record.V1.Spec).Ports)
	}
	for _, controller := range v.controllers.rows {
		p.avoid(cluster.Needs(&controller.Spec.Template.Spec).Ports)
	}
	p.ofPods = maps.Clone(p.taken)
	for _, machine := range v.reports.rows {
		p.avoid(machine.Local.Ports)
	}
	p.others = sorted(v.services.rows, func(s Service) bool { return s.Object.Name != id })
	for _, other := range p.others {
		p.avoid(published(other))
	}
	return p
}

func (p ports) avoid(used []cluster.HostPort) {
	for _, port := range used {
		p.taken[port.Port] = true
	}
}

// published lists what a Service binds on every machine.
func published(service Service) []cluster.HostPort {
	var bound []cluster.HostPort
	address, spec := service.Object.Annotations[manifests.HostIP], &service.Object.Spec
	for i, port := range spec.Ports {
		if spec.Type == corev1.ServiceTypeLoadBalancer {
			bound = append(bound, cluster.HostPort{IP: address, Port: port.Port, Protocol: port.Protocol})
		}
		if port.NodePort != 0 {
			bound = append(bound, cluster.HostPort{IP: address, Port: port.NodePort, Protocol: port.Protocol})
		}
		bound = append(bound, cluster.HostPort{Port: service.PeerPorts[i], Protocol: port.Protocol})
	}
	return bound
}

// allocate fills in the Service's peer and node ports, with those of its old version first.
func (p *ports) allocate(service *Service, old Service) error {
	id, spec := service.Object.Name, &service.Object.Spec
	service.PeerPorts = make([]int32, len(spec.Ports))
	// An agent tells a peer port by its number, so it must differ from all of the Service's own.
	own := map[int32]bool{}
	for _, port := range spec.Ports {
		own[port.Port], own[port.NodePort] = true, true
		kept := slices.ContainsFunc(old.Object.Spec.Ports, func(before corev1.ServicePort) bool { return before.NodePort == port.NodePort })
		if p.ofPods[port.NodePort] && !kept {
			return errclass.Errorf(ErrConflict, "cannot store service %q: a pod has its node port %d as a host port; choose another", id, port.NodePort)
		}
	}
	// fill gives an empty slot the number that it had, or else the first that is free.
	fill := func(slot *int32, had, from, step int32) bool {
		if *slot == 0 && had != 0 {
			*slot = had
		}
		for number := from; *slot == 0 && number >= firstPort && number <= lastPort; number += step {
			if !own[number] && !p.taken[number] {
				*slot = number
			}
		}
		own[*slot] = true
		return *slot != 0
	}
	// What the old version had is kept for the ports that succeed it.
	hadPeer, hadNode := make([]int32, len(spec.Ports)), make([]int32, len(spec.Ports))
	for i, j := range predecessors(spec.Ports, old.Object.Spec.Ports) {
		if peer := old.PeerPorts[j]; !own[peer] {
			hadPeer[i], p.taken[peer] = peer, true
		}
		node := old.Object.Spec.Ports[j].NodePort
		if !slices.ContainsFunc(spec.Ports, func(other corev1.ServicePort) bool {
			return other.NodePort == node && other.Protocol == spec.Ports[i].Protocol
		}) {
			hadNode[i], p.taken[node] = node, true
		}
	}
	for i := range spec.Ports {
		peer, from := &service.PeerPorts[i], p.cursor-1
		if from < lowestFreshPeer {
			from = lastPort
		}
		found := fill(peer, hadPeer[i], from, -1) || fill(peer, 0, lastPort, -1)
		if hadPeer[i] == 0 {
			p.cursor = *peer
		}
		if !found || spec.Type == corev1.ServiceTypeNodePort && !fill(&spec.Ports[i].NodePort, hadNode[i], firstPort, 1) {
			return errclass.Errorf(ErrConflict, "cannot store service %q: the host ports from %d to %d are all taken; delete a Service", id, firstPort, lastPort)
		}
	}
	wanted := published(*service)
	for _, other := range p.others {
		for _, port := range published(other) {
			if slices.ContainsFunc(wanted, port.Overlaps) {
				return errclass.Errorf(ErrConflict, "cannot store service %q: host port %d/%s is held by service %q; choose another port", id, port.Port, port.Protocol, other.Object.Name)
			}
		}
	}
	return nil
}

// predecessors maps the index of a port to that of the old one that it stands
// for: by number, else by name, else any that is gone, since it may only have been renumbered.
func predecessors(now, old []corev1.ServicePort) map[int]int {
	found, used := map[int]int{}, map[int]bool{}
	for _, alike := range []func(a, b *corev1.ServicePort) bool{
		func(a, b *corev1.ServicePort) bool { return a.Port == b.Port && a.Protocol == b.Protocol },
		func(a, b *corev1.ServicePort) bool { return a.Name == b.Name },
		func(_, _ *corev1.ServicePort) bool { return true },
	} {
		for i := range now {
			for j := range old {
				if _, done := found[i]; !done && !used[j] && alike(&now[i], &old[j]) {
					found[i], used[j] = j, true
				}
			}
		}
	}
	return found
}
