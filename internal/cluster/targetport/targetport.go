// Package targetport finds the port of a pod that a Service leads to. Agents
// and the registry's endpoints must agree on it.
package targetport

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Declared returns the pod's ports that have the protocol of a Service's port.
func Declared(port corev1.ServicePort, pod *corev1.PodSpec) []corev1.ContainerPort {
	var declared []corev1.ContainerPort
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range containers {
			for _, each := range containers[i].Ports {
				if cmp.Or(each.Protocol, corev1.ProtocolTCP) == cmp.Or(port.Protocol, corev1.ProtocolTCP) {
					declared = append(declared, each)
				}
			}
		}
	}
	return declared
}

// Of is zero if the pod has no such port. A target of zero stands for its first.
func Of(port corev1.ServicePort, pod *corev1.PodSpec) int32 {
	target := port.TargetPort
	if target.Type == intstr.Int && target.IntVal != 0 {
		return target.IntVal
	}
	for _, each := range Declared(port, pod) {
		if target.Type == intstr.Int || each.Name == target.StrVal {
			return each.ContainerPort
		}
	}
	return 0
}
