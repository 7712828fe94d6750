package services

import corev1 "k8s.io/api/core/v1"

// Targets returns the pod's port for each of a Service's, zero where it has
// none, and whether the Service selects the pod.
func Targets(service *corev1.Service, pod *corev1.Pod) (ports []uint16, selected bool) {
	if !selects(service, pod) {
		return nil, false
	}
	for _, port := range service.Spec.Ports {
		ports = append(ports, targetPort(port, pod))
	}
	return ports, true
}
