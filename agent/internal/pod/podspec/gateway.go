package podspec

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/source"
	"podagent/manifests"
)

// gatewayPrefix begins the name of the pod that carries a Service's traffic.
// No declared pod can have such a name.
const gatewayPrefix = "_svc."

// GatewayName is the name of a Service's gateway.
func GatewayName(service string) string { return gatewayPrefix + service }

// ServiceOf returns the Service whose gateway has that name.
func ServiceOf(podName string) (service string, isGateway bool) {
	return strings.CutPrefix(podName, gatewayPrefix)
}

// IsGateway tells a gateway from a user's pod.
func IsGateway(podName string) bool { return strings.HasPrefix(podName, gatewayPrefix) }

// Describe names a pod as a user knows it.
func Describe(pod container.PodIdentity) string {
	if service, isGateway := ServiceOf(pod.Name); isGateway {
		return "service " + pod.Namespace + "/" + service
	}
	return "pod " + pod.Namespace + "/" + pod.Name
}

// Gateway returns a pod that is only a sandbox, and forwards packets. Its one
// container is never run, and is there to hold the ports.
func Gateway(service *corev1.Service, ports []corev1.ContainerPort) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Hostname:   service.Name,
		Containers: []corev1.Container{{Name: container.SandboxName, Ports: ports}},
		SecurityContext: &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{
			{Name: "net.ipv4.ip_forward", Value: "1"},
			{Name: "net.ipv4.conf.all.send_redirects", Value: "0"},
		}},
	}}
	pod.Namespace, pod.Name = service.Namespace, GatewayName(service.Name)
	if len(ports) > 0 {
		// API types always encode.
		encoded, _ := json.Marshal(service.Spec.Ports)
		pod.Annotations = map[string]string{servicePorts: string(encoded)}
	}
	return pod
}

// servicePorts is the annotation that keeps a Service's ports with the gateway that publishes them.
const servicePorts = "podagent/service-ports"

// ServicePorts returns the ports of the Service that a gateway was declared for, if it publishes any.
func ServicePorts(gateway *corev1.Pod) (ports []corev1.ServicePort) {
	// Without the annotation there are none.
	_ = json.Unmarshal([]byte(gateway.Annotations[servicePorts]), &ports)
	return ports
}

// PublishedPorts returns the host ports that a Service asks for, which its gateway holds.
func PublishedPorts(service *corev1.Service) []corev1.ContainerPort {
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

// PeerPorts returns those on which other machines reach a Service. They are open on every address, whatever its type.
func PeerPorts(service *corev1.Service, peering source.Peering) []corev1.ContainerPort {
	var published []corev1.ContainerPort
	for i, port := range service.Spec.Ports {
		if i < len(peering) && peering[i].Port != 0 {
			published = append(published, corev1.ContainerPort{HostPort: peering[i].Port, ContainerPort: peering[i].Port, Protocol: port.Protocol})
		}
	}
	return published
}
