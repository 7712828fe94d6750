package controllers

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podagent/internal/cluster"
	"podagent/registry"
)

// usualPods stands in for an unknown capacity when loads are compared.
const usualPods = 110

// explanation is a pod's new reason for waiting.
type explanation struct {
	pod registry.Pod
	why string
}

// candidate is a machine that may get pods, with what is taken of it.
type candidate struct {
	registry.Machine
	silent bool
	used   cluster.Resources
}

// request is what a pending pod asks of a machine.
type request struct {
	cluster.Resources
	privileged bool
	// reserved is a port of its own that a Service holds on every machine.
	reserved *cluster.HostPort
	// refused has the registry's reason for each machine that it would not put the pod on.
	refused map[string]string
}

// schedule finds each pending pod a machine, or else a reason unless it has the
// right one. It passes over orphans, and the pods that the adjustments remove.
func schedule(v view, adjustments []adjustment) (placements []registry.Placement, explanations []explanation) {
	removed := map[*corev1.Pod]bool{}
	for _, a := range adjustments {
		for _, pod := range a.remove {
			removed[pod.Object] = true
		}
	}
	var pending []registry.Pod
	for _, pod := range v.Pods {
		if _, kept := v.Controllers[pod.Controller]; machineOf(pod) == "" && !removed[pod.Object] && (kept || pod.Controller == "") {
			pending = append(pending, pod)
		}
	}
	if len(pending) == 0 {
		return nil, nil
	}
	slices.SortFunc(pending, oldestFirst)
	machines, replicas := candidates(v)
	reservedPorts := reservedPorts(v.Services)
	for _, pod := range pending {
		asked := requestOf(pod, reservedPorts, v.refused[pod.Object.UID].machines)
		best := choose(machines, &asked, replicas[pod.Controller])
		if best == nil {
			if why := explain(machines, &asked); withoutAmounts(why) != withoutAmounts(pod.Unplaced) {
				explanations = append(explanations, explanation{pod, why})
			}
			continue
		}
		best.used = best.used.Plus(asked.Resources)
		replicas.add(pod.Controller, best)
		placements = append(placements, registry.Placement{Pod: pod, Machine: best.Name})
	}
	return placements, explanations
}

// replicaCounts says how many pods each controller has on each machine.
type replicaCounts map[string]map[*candidate]int

func (counts replicaCounts) add(controller string, machine *candidate) {
	if controller == "" {
		return
	}
	if counts[controller] == nil {
		counts[controller] = map[*candidate]int{}
	}
	counts[controller][machine]++
}

// candidates are sorted by name.
func candidates(v view) ([]*candidate, replicaCounts) {
	names := v.listed
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(v.Machines)), v.silent)
	}
	machines, byName := make([]*candidate, len(names)), make(map[string]*candidate, len(names))
	for i, name := range names {
		machine, reported := v.Machines[name]
		if !reported {
			// Nothing is known against it. Its agent still has the last word.
			machine.AllowPrivileged = true
		}
		machine.Name = name
		machines[i] = &candidate{Machine: machine, silent: v.silent(name), used: machine.Local}
		byName[name] = machines[i]
	}
	replicas := replicaCounts{}
	for _, pod := range v.Pods {
		switch machine := byName[machineOf(pod)]; {
		case machine == nil:
		case finished(pod):
			machine.used.Pods++
		default:
			machine.used = machine.used.Plus(cluster.Needs(&pod.Object.Spec))
			replicas.add(pod.Controller, machine)
		}
	}
	return machines, replicas
}

// reservedPorts are those that a Service needs on every machine.
func reservedPorts(services map[string]registry.Service) map[cluster.HostPort]bool {
	taken := map[cluster.HostPort]bool{}
	for _, service := range services {
		for i, port := range service.Object.Spec.Ports {
			if port.NodePort != 0 {
				taken[cluster.HostPort{Port: port.NodePort, Protocol: protocol(port.Protocol)}] = true
			}
			if i < len(service.PeerPorts) {
				taken[cluster.HostPort{Port: service.PeerPorts[i], Protocol: protocol(port.Protocol)}] = true
			}
		}
	}
	return taken
}

func requestOf(pod registry.Pod, reservedPorts map[cluster.HostPort]bool, refused map[string]string) request {
	spec := &pod.Object.Spec
	privileged := func(c corev1.Container) bool {
		return c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
	}
	asked := request{
		Resources: cluster.Needs(spec), refused: refused,
		privileged: slices.ContainsFunc(spec.Containers, privileged) || slices.ContainsFunc(spec.InitContainers, privileged),
	}
	for _, port := range asked.Ports {
		if port.IP = ""; reservedPorts[port] {
			asked.reserved = &port
		}
	}
	return asked
}

// choose prefers the fewest replicas, then the least load, then the first name.
func choose(machines []*candidate, asked *request, replicas map[*candidate]int) (best *candidate) {
	var fewest int
	var least float64
	for _, machine := range machines {
		if machine.obstacle(asked).cause != fits {
			continue
		}
		count, load := replicas[machine], machine.loadWith(asked)
		if best == nil || count < fewest || count == fewest && load < least {
			best, fewest, least = machine, count, load
		}
	}
	return best
}

// loadWith adds up the shares of its pods, CPU and memory that would be taken.
func (c *candidate) loadWith(asked *request) float64 {
	load := float64(c.used.Pods+1) / float64(cmp.Or(c.Capacity.Pods, usualPods))
	if c.Capacity.MilliCPU > 0 {
		load += float64(c.used.MilliCPU+asked.MilliCPU) / float64(c.Capacity.MilliCPU)
	}
	if c.Capacity.Memory > 0 {
		load += float64(c.used.Memory+asked.Memory) / float64(c.Capacity.Memory)
	}
	return load
}
