// Package defaults fills in what a pod's spec leaves unsaid, and gives each value
// one spelling, so that an export and a clean file come out the same.
package defaults

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod sets the defaults of every field that the agent reads, in a pod or a template.
func Pod(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.DNSPolicy = cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirst)
	Fill(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	Fill(&spec.SecurityContext, corev1.PodSecurityContext{})
	for i, sysctl := range spec.SecurityContext.Sysctls {
		spec.SecurityContext.Sysctls[i].Name = dotted(sysctl.Name)
	}
	for i := range spec.Volumes {
		volume(&spec.Volumes[i].VolumeSource)
	}
	for i := range spec.InitContainers {
		container(&spec.InitContainers[i], spec.HostNetwork)
	}
	for i := range spec.Containers {
		container(&spec.Containers[i], spec.HostNetwork)
	}
	relabelOptions(meta, spec)
}

// Fill sets a field that is nil.
func Fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

// dotted respells a sysctl that is written as a path. The two separators trade
// places, because a dot in a path is part of a name, as in eth0.100.
func dotted(name string) string {
	if first := strings.IndexAny(name, "./"); first < 0 || name[first] == '.' {
		return name
	}
	return strings.NewReplacer("/", ".", ".", "/").Replace(name)
}
