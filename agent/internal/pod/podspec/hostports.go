package podspec

import (
	"cmp"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/source"
	"podagent/manifests"
)

// HostPorts lists the ports that the pod takes on the host.
func HostPorts(pod *corev1.Pod) []container.PortMapping {
	var published []container.PortMapping
	for _, member := range Members(pod) {
		for _, port := range member.Ports {
			if port.HostPort != 0 && member.Role != Init {
				published = append(published, container.PortMapping{
					HostIP: port.HostIP, HostPort: port.HostPort, ContainerPort: port.ContainerPort, Protocol: port.Protocol,
				})
			}
		}
	}
	return published
}

// FormatPorts returns a container.Meta.Published.
func FormatPorts(ports []container.PortMapping) string {
	if len(ports) == 0 {
		return ""
	}
	// Numbers and strings always encode.
	encoded, _ := json.Marshal(ports)
	return string(encoded)
}

// ParsePorts returns none for what FormatPorts did not write.
func ParsePorts(published string) (ports []container.PortMapping) {
	if json.Unmarshal([]byte(published), &ports) != nil {
		return nil
	}
	return ports
}

// PublishedPorts returns the host ports that a Service asks for, each leading to one of its own.
func PublishedPorts(service *corev1.Service) (published []container.PortMapping) {
	if service.Spec.ClusterIP == corev1.ClusterIPNone || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	for _, port := range service.Spec.Ports {
		add := func(address string, hostPort int32) {
			published = append(published, container.PortMapping{HostIP: address, HostPort: hostPort, ContainerPort: port.Port, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)})
		}
		if port.NodePort != 0 && service.Spec.Type != corev1.ServiceTypeClusterIP {
			add(service.Annotations[manifests.HostIP], port.NodePort)
		}
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer && port.Port != port.NodePort {
			add(service.Annotations[manifests.HostIP], port.Port)
		}
		for _, address := range service.Spec.ExternalIPs {
			add(address, port.Port)
		}
	}
	return published
}

// PeerPorts returns those on which other machines reach a Service. They are open on every address, whatever its type.
func PeerPorts(service *corev1.Service, peering source.Peering) (published []container.PortMapping) {
	for i, port := range service.Spec.Ports {
		if i < len(peering) && peering[i].Port != 0 {
			published = append(published, container.PortMapping{HostPort: peering[i].Port, ContainerPort: peering[i].Port, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)})
		}
	}
	return published
}
