package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

// The kernel's bounds on a CPU weight.
const (
	minCPUShares = 2
	maxCPUShares = 1 << 18
)

// Hostname is the pod's name, cut to the length of a DNS label.
func Hostname(pod *corev1.Pod) string {
	const longest = 63
	if len(pod.Name) <= longest {
		return pod.Name
	}
	return strings.TrimRight(pod.Name[:longest], "-.")
}

// HostPorts lists the ports that the pod publishes.
func HostPorts(pod *corev1.Pod) []container.PortMapping {
	var published []container.PortMapping
	for i := range pod.Spec.Containers {
		for _, port := range pod.Spec.Containers[i].Ports {
			if port.HostPort != 0 {
				published = append(published, container.PortMapping{
					HostIP: port.HostIP, HostPort: port.HostPort, ContainerPort: port.ContainerPort, Protocol: port.Protocol,
				})
			}
		}
	}
	return published
}

// MountedVolumes lists the pod's volumes that a container mounts.
func MountedVolumes(pod *corev1.Pod, spec *corev1.Container) []corev1.Volume {
	return slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(volume corev1.Volume) bool {
		return !slices.ContainsFunc(spec.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name })
	})
}

// Config describes a run of spec, less its identity, image and mounts.
func Config(spec *corev1.Container) container.Config {
	env := resolveEnv(spec.Env)
	security := spec.SecurityContext
	return container.Config{
		Command:    env.expandAll(spec.Command),
		Args:       env.expandAll(spec.Args),
		WorkingDir: spec.WorkingDir,
		Env:        env,
		Resources:  resources(spec.Resources),
		Privileged: security != nil && security.Privileged != nil && *security.Privileged,
	}
}

func resources(declared corev1.ResourceRequirements) container.Resources {
	limits := container.Resources{
		MemoryLimit: declared.Limits.Memory().Value(),
		CPULimit:    declared.Limits.Cpu().MilliValue(),
	}
	if _, requested := declared.Requests[corev1.ResourceCPU]; requested {
		millicores := min(declared.Requests.Cpu().MilliValue(), maxCPUShares)
		limits.CPUShares = min(max(millicores*1024/1000, minCPUShares), maxCPUShares)
	}
	return limits
}
