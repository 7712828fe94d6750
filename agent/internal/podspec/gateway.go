package podspec

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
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
func Gateway(namespace, service string, ports []corev1.ContainerPort) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Hostname:   service,
		Containers: []corev1.Container{{Name: container.SandboxName, Ports: ports}},
		SecurityContext: &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{
			{Name: "net.ipv4.ip_forward", Value: "1"},
			{Name: "net.ipv4.conf.all.send_redirects", Value: "0"},
		}},
	}}
	pod.Namespace, pod.Name = namespace, GatewayName(service)
	return pod
}

// FromTemplate returns the pod that a template describes, under its owner's name.
func FromTemplate(namespace, name string, template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = namespace, name
	return pod
}
