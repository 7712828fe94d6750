package policy

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"podagent/internal/podnet"
)

type namedPort struct {
	name     string
	protocol corev1.Protocol
}

// splitPorts returns the ports of a rule that are the same for every pod, merged, and the others.
func splitPorts(ports []networkingv1.NetworkPolicyPort) (numbered []podnet.PortRange, named []namedPort) {
	for _, port := range ports {
		protocol := ptr.Deref(port.Protocol, corev1.ProtocolTCP)
		switch {
		case port.Port == nil:
			numbered = append(numbered, portRange(protocol, 0, math.MaxUint16))
		case port.Port.Type == intstr.String:
			named = append(named, namedPort{port.Port.StrVal, protocol})
		default:
			numbered = append(numbered, portRange(protocol, port.Port.IntVal, ptr.Deref(port.EndPort, port.Port.IntVal)))
		}
	}
	return mergePorts(numbered), named
}

// resolve returns the ports that a pod's containers and sidecars have under those names.
func resolve(named []namedPort, pod *corev1.Pod) []podnet.PortRange {
	var ports []podnet.PortRange
	add := func(container *corev1.Container) {
		for _, port := range container.Ports {
			if protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP); slices.Contains(named, namedPort{port.Name, protocol}) {
				ports = append(ports, portRange(protocol, port.ContainerPort, port.ContainerPort))
			}
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(container)
		}
	}
	return ports
}

// mergePorts sorts ports in place, and joins those that overlap or touch.
func mergePorts(ports []podnet.PortRange) []podnet.PortRange {
	slices.SortFunc(ports, func(a, b podnet.PortRange) int {
		return cmp.Or(cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.First, b.First))
	})
	merged := ports[:0]
	for _, next := range ports {
		if last := len(merged) - 1; last >= 0 && merged[last].Protocol == next.Protocol && int(next.First) <= int(merged[last].Last)+1 {
			merged[last].Last = max(merged[last].Last, next.Last)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func portRange(protocol corev1.Protocol, first, last int32) podnet.PortRange {
	return podnet.PortRange{Protocol: protocol, First: uint16(first), Last: uint16(last)}
}
