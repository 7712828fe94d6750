package defaults

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// FirstPort is the annotation that, when "true", keeps a targetPort of 0, which
// then stands for the pod's first port. Without it 0 means unset, as in Kubernetes.
const FirstPort = "podagent/target-first-port"

// Service sets the defaults of a Service.
func Service(service *corev1.Service) {
	service.TypeMeta = metadata("Service", &service.ObjectMeta)
	spec := &service.Spec
	spec.Type = cmp.Or(spec.Type, corev1.ServiceTypeClusterIP)
	spec.SessionAffinity = cmp.Or(spec.SessionAffinity, corev1.ServiceAffinityNone)
	// An export says the same twice.
	if slices.Equal(spec.ClusterIPs, []string{cmp.Or(spec.ClusterIP, corev1.ClusterIPNone)}) {
		spec.ClusterIP, spec.ClusterIPs = spec.ClusterIPs[0], nil
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort.IntVal != 0 || port.TargetPort.StrVal != "" {
			continue
		}
		port.TargetPort = intstr.FromInt32(port.Port)
		if service.Annotations[FirstPort] == "true" {
			port.TargetPort = intstr.FromInt32(0)
		}
	}
}
