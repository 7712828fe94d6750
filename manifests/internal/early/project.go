package early

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/kinds/validate"
)

const version = "v1beta1"

// FromPod returns as much of a defaulted pod as 2014 can say.
func FromPod(pod *corev1.Pod) PodOut {
	out := PodOut{HeaderOut: headerOf("Pod", &pod.ObjectMeta), DesiredState: stateOf(&pod.Spec)}
	out.DesiredState.Manifest.ID, out.DesiredState.Manifest.UUID = pod.Name, string(pod.UID)
	return out
}

// FromController is FromPod for a controller.
func FromController(controller *corev1.ReplicationController) ControllerOut {
	spec, template := &controller.Spec, controller.Spec.Template
	return ControllerOut{headerOf("ReplicationController", &controller.ObjectMeta), controllerStateOut{
		Replicas: *spec.Replicas, ReplicaSelector: spec.Selector,
		PodTemplate: templateOut{stateOf(&template.Spec), template.Labels, template.Annotations},
	}}
}

// FromService is FromPod for a Service, of which it shows the first port.
func FromService(service *corev1.Service) ServiceOut {
	out := ServiceOut{HeaderOut: headerOf("Service", &service.ObjectMeta), Selector: map[string]string{}}
	maps.Copy(out.Selector, service.Spec.Selector)
	if ports := service.Spec.Ports; len(ports) > 0 {
		out.Port, out.Protocol, out.ContainerPort = ports[0].Port, string(ports[0].Protocol), ports[0].TargetPort
	}
	out.Annotations = maps.Clone(out.Annotations)
	delete(out.Annotations, validate.FirstPort)
	return out
}

func headerOf(kind string, meta *metav1.ObjectMeta) HeaderOut {
	revision, _ := strconv.ParseUint(meta.ResourceVersion, 10, 64)
	return HeaderOut{
		Kind: kind, APIVersion: version, ID: meta.Name, UID: string(meta.UID), Namespace: meta.Namespace,
		Labels: meta.Labels, Annotations: meta.Annotations, CreationTimestamp: meta.CreationTimestamp.UTC(), ResourceVersion: revision,
	}
}

func stateOf(spec *corev1.PodSpec) podStateOut {
	manifest := ManifestOut{Version: version}
	switch spec.RestartPolicy {
	case corev1.RestartPolicyOnFailure:
		manifest.RestartPolicy.OnFailure = &struct{}{}
	case corev1.RestartPolicyNever:
		manifest.RestartPolicy.Never = &struct{}{}
	}
	for i := range spec.Volumes {
		declared, out := &spec.Volumes[i], volumeOut{Name: spec.Volumes[i].Name}
		if declared.HostPath != nil {
			out.Source.HostDir = &hostDir{declared.HostPath.Path}
		} else if declared.EmptyDir != nil {
			out.Source.EmptyDir = &struct{}{}
		}
		manifest.Volumes = append(manifest.Volumes, out)
	}
	for i := range spec.Containers {
		manifest.Containers = append(manifest.Containers, containerOf(&spec.Containers[i]))
	}
	return podStateOut{Manifest: manifest, Host: spec.NodeName}
}

func containerOf(c *corev1.Container) containerOut {
	out := containerOut{
		Name: c.Name, Image: c.Image, WorkingDir: c.WorkingDir,
		Memory: c.Resources.Limits.Memory().Value(), CPU: c.Resources.Requests.Cpu().MilliValue(),
		Privileged: c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged,
	}
	if c.ImagePullPolicy != "" {
		out.ImagePullPolicy = "Pull" + string(c.ImagePullPolicy)
	}
	for _, word := range slices.Concat(c.Command, c.Args) {
		out.Command = append(out.Command, unescaped(word))
	}
	for _, p := range c.Ports {
		out.Ports = append(out.Ports, port{p.Name, p.ContainerPort, p.HostPort, string(p.Protocol), p.HostIP})
	}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			out.Env = append(out.Env, envVar{Name: variable.Name, Value: unescaped(variable.Value)})
		}
	}
	for _, mount := range c.VolumeMounts {
		out.VolumeMounts = append(out.VolumeMounts, volumeMount{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly})
	}
	if probe := c.LivenessProbe; probe != nil && probe.GRPC == nil {
		out.LivenessProbe = hookOf(&corev1.LifecycleHandler{Exec: probe.Exec, HTTPGet: probe.HTTPGet})
		out.LivenessProbe.InitialDelaySeconds = probe.InitialDelaySeconds
		if probe.TCPSocket != nil {
			out.LivenessProbe.TCPSocket = &tcpSocket{probe.TCPSocket.Port}
		}
	}
	if hooks := c.Lifecycle; hooks != nil {
		out.Lifecycle = lifecycleOut{hookOf(hooks.PostStart), hookOf(hooks.PreStop)}
	}
	return out
}

func hookOf(handler *corev1.LifecycleHandler) (out actionOut) {
	if handler != nil && handler.Exec != nil {
		out.Exec = &exec{handler.Exec.Command}
	}
	if handler != nil && handler.HTTPGet != nil {
		out.HTTPGet = &httpGet{handler.HTTPGet.Path, handler.HTTPGet.Host, handler.HTTPGet.Port}
	}
	return out
}

// unescaped undoes literal.
func unescaped(text string) string { return strings.ReplaceAll(text, "$$", "$") }
