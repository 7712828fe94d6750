package defaults

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func container(c *corev1.Container, hostNetwork bool) {
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, pullPolicy(c.Image))
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		port := &c.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if hostNetwork {
			port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
		}
	}
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil {
			selectors(from.FieldRef, from.ResourceFieldRef)
		}
	}
	for i, mount := range c.VolumeMounts {
		// Kubernetes starts a relative path at the root. One meant for a shell is left to be refused.
		if mount.MountPath != "" && !strings.ContainsAny(mount.MountPath[:1], "/$~") {
			c.VolumeMounts[i].MountPath = "/" + c.VolumeMounts[i].MountPath
		}
	}
	c.SecurityContext = security(c.SecurityContext)
	requests(&c.Resources)
	probe(c.LivenessProbe)
	probe(c.ReadinessProbe)
	probe(c.StartupProbe)
	if c.Lifecycle == nil {
		return
	}
	for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
		if hook != nil {
			httpGet(hook.HTTPGet)
		}
	}
}

func selectors(field *corev1.ObjectFieldSelector, amount *corev1.ResourceFieldSelector) {
	if field != nil {
		field.APIVersion = cmp.Or(field.APIVersion, "v1")
	}
	if amount != nil && amount.Divisor.IsZero() {
		amount.Divisor = resource.MustParse("1")
	}
}

// security returns nil for a context that says nothing.
func security(context *corev1.SecurityContext) *corev1.SecurityContext {
	if context == nil {
		return nil
	}
	if capabilities := context.Capabilities; capabilities != nil {
		respell(capabilities.Add)
		respell(capabilities.Drop)
		if len(capabilities.Add)+len(capabilities.Drop) == 0 {
			context.Capabilities = nil
		}
	}
	if *context == (corev1.SecurityContext{}) {
		return nil
	}
	return context
}

func respell(capabilities []corev1.Capability) {
	for i, name := range capabilities {
		capabilities[i] = corev1.Capability(strings.TrimPrefix(strings.ToUpper(string(name)), "CAP_"))
	}
}

func pullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":")
	if tag == "latest" || !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func requests(resources *corev1.ResourceRequirements) {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		limit, limited := resources.Limits[name]
		if _, requested := resources.Requests[name]; requested || !limited {
			continue
		}
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		resources.Requests[name] = limit.DeepCopy()
	}
}

func probe(p *corev1.Probe) {
	if p == nil {
		return
	}
	p.TimeoutSeconds = cmp.Or(p.TimeoutSeconds, 1)
	p.PeriodSeconds = cmp.Or(p.PeriodSeconds, 10)
	p.SuccessThreshold = cmp.Or(p.SuccessThreshold, 1)
	p.FailureThreshold = cmp.Or(p.FailureThreshold, 3)
	httpGet(p.HTTPGet)
	if p.GRPC != nil {
		Fill(&p.GRPC.Service, "")
	}
}

func httpGet(action *corev1.HTTPGetAction) {
	if action == nil {
		return
	}
	action.Scheme = cmp.Or(action.Scheme, corev1.URISchemeHTTP)
	if !strings.HasPrefix(action.Path, "/") {
		action.Path = "/" + action.Path
	}
}
