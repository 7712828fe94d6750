package podspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/agent/container"
)

// HashedPorts holds the ports that a version's hashes are made from, where those are not the
// declared ones: host ports that are only rules change under running containers. It is part of a stored format.
type HashedPorts struct {
	Sandbox []container.PortMapping `json:"sandbox,omitempty"`
	// Containers has, by name, only those that differ.
	Containers map[string][]corev1.ContainerPort `json:"containers,omitempty"`
}

// WithPorts makes the hashes of a new version from ports, unless that is nil, and returns it. It comes before Since.
func (v *Version) WithPorts(ports *HashedPorts) *Version {
	if ports != nil {
		v.HashedPorts = ports
		v.hash(v.reader(Facts{}))
	}
	return v
}

// SameHostPorts reports whether two versions declare the same host ports.
func (v *Version) SameHostPorts(other *Version) bool {
	return slices.Equal(sortedHostPorts(v.Pod), sortedHostPorts(other.Pod))
}

// portsAfter returns what an edit of before is to be hashed from; nil for what it declares.
func (v *Version) portsAfter(before *Version, portsAreRules bool) *HashedPorts {
	portsAreRules = portsAreRules && !before.Pod.Spec.HostNetwork && !v.Pod.Spec.HostNetwork
	declared := sortedHostPorts(v.Pod)
	ports := &HashedPorts{
		Sandbox:    inherit(before.sandboxPorts(), sortedHostPorts(before.Pod), declared, portsAreRules),
		Containers: map[string][]corev1.ContainerPort{},
	}
	for _, member := range v.Members {
		old := before.Container(member.Name)
		if old == nil {
			continue
		}
		hashed := inherit(before.asHashed(old).Ports, old.Ports, member.Ports, portsAreRules && onlyHostPortsDiffer(old, member.Container))
		if !slices.Equal(hashed, member.Ports) {
			ports.Containers[member.Name] = hashed
		}
	}
	if len(ports.Containers) == 0 && slices.Equal(ports.Sandbox, declared) {
		return nil
	}
	return ports
}

// inherit returns the ports to hash for an edit from was to is. The hash stays if keep is set, and else changes with them.
func inherit[Port comparable](hashed, was, is []Port, keep bool) []Port {
	switch {
	case keep || slices.Equal(was, is):
		return hashed
	case slices.Equal(hashed, is):
		// These would give the hash that is to change.
		return was
	}
	return is
}

func (v *Version) sandboxPorts() []container.PortMapping {
	if v.HashedPorts != nil {
		return v.HashedPorts.Sandbox
	}
	return sortedHostPorts(v.Pod)
}

// asHashed returns a container with the ports that its hash is made from.
func (v *Version) asHashed(spec *corev1.Container) *corev1.Container {
	if v.HashedPorts == nil {
		return spec
	}
	hashed := *spec
	if ports, differ := v.HashedPorts.Containers[spec.Name]; differ {
		hashed.Ports = ports
	}
	return &hashed
}

func sortedHostPorts(pod *corev1.Pod) []container.PortMapping {
	ports := HostPorts(pod)
	slices.SortFunc(ports, func(a, b container.PortMapping) int {
		return cmp.Or(cmp.Compare(a.HostPort, b.HostPort), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.HostIP, b.HostIP))
	})
	return ports
}

// onlyHostPortsDiffer looks at nothing but ports. A run keeps the probes and hooks that it began with, so their ports must stay.
func onlyHostPortsDiffer(was, is *corev1.Container) bool {
	return keepsUnpublished(was.Ports, is.Ports) && keepsUnpublished(is.Ports, was.Ports) &&
		!slices.ContainsFunc(handlerPorts(is), func(port intstr.IntOrString) bool {
			return port.Type == intstr.String && numberOf(was, port.StrVal) != numberOf(is, port.StrVal)
		})
}

// keepsUnpublished reports whether each of ports that has no host port is among others, with one or without.
func keepsUnpublished(ports, others []corev1.ContainerPort) bool {
	return !slices.ContainsFunc(ports, func(port corev1.ContainerPort) bool {
		return port.HostPort == 0 && !slices.ContainsFunc(others, func(other corev1.ContainerPort) bool {
			return other.Name == port.Name && other.ContainerPort == port.ContainerPort && other.Protocol == port.Protocol
		})
	})
}

func numberOf(spec *corev1.Container, name string) int32 {
	for _, port := range spec.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	return 0
}

// handlerPorts lists the ports of a container's probes and hooks.
func handlerPorts(spec *corev1.Container) (ports []intstr.IntOrString) {
	add := func(get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) {
		if get != nil {
			ports = append(ports, get.Port)
		}
		if socket != nil {
			ports = append(ports, socket.Port)
		}
	}
	for _, probe := range []*corev1.Probe{spec.StartupProbe, spec.ReadinessProbe, spec.LivenessProbe} {
		if probe != nil {
			add(probe.HTTPGet, probe.TCPSocket)
		}
	}
	hooks := cmp.Or(spec.Lifecycle, &corev1.Lifecycle{})
	for _, hook := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
		if hook != nil {
			add(hook.HTTPGet, hook.TCPSocket)
		}
	}
	return ports
}
