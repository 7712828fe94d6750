package early

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podagent/internal/parse/report"
)

func (c *converter) container(declared container, index int) corev1.Container {
	path, spelt := report.At("spec", "containers").Index(index), c.manifest.Key("containers").Index(index)
	converted := corev1.Container{
		Name:            declared.Name,
		Image:           declared.Image,
		ImagePullPolicy: c.pullPolicy(declared.ImagePullPolicy, spelt.Key("imagePullPolicy")),
		WorkingDir:      declared.WorkingDir,
		Resources:       c.resources(declared, path.Key("resources"), spelt),
		LivenessProbe:   declared.LivenessProbe.convert(),
	}
	for _, word := range declared.Command {
		converted.Args = append(converted.Args, literal(word))
	}
	for _, p := range declared.Ports {
		converted.Ports = append(converted.Ports, corev1.ContainerPort{
			Name: p.Name, ContainerPort: p.ContainerPort, HostPort: p.HostPort, HostIP: p.HostIP,
			Protocol: corev1.Protocol(strings.ToUpper(p.Protocol)),
		})
	}
	for i, variable := range declared.Env {
		name := variable.Name
		if c.useOlder(&name, variable.Key, spelt.Key("env").Index(i).Key("key"), "name") {
			c.scope.Spell(path.Key("env").Index(i).Key("name"), spelt.Key("env").Index(i).Key("key"))
		}
		converted.Env = append(converted.Env, corev1.EnvVar{Name: name, Value: literal(variable.Value)})
	}
	for i, mount := range declared.VolumeMounts {
		converted.VolumeMounts = append(converted.VolumeMounts, c.mount(mount, path.Key("volumeMounts").Index(i), spelt.Key("volumeMounts").Index(i)))
	}
	if hooks := declared.Lifecycle; hooks != nil {
		converted.Lifecycle = &corev1.Lifecycle{PostStart: hooks.PostStart.convert(), PreStop: hooks.PreStop.convert()}
	}
	if declared.Privileged {
		converted.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
		c.scope.Spell(path.Key("securityContext", "privileged"), spelt.Key("privileged"))
	}
	return converted
}

// useOlder fills an empty field from its older spelling, and reports whether
// it did. Clients of the time sent both, with one value.
func (c *converter) useOlder(value, older *string, olderPath *report.Path, newerKey string) bool {
	switch {
	case older == nil:
	case *value == "":
		*value = *older
		return true
	case *older != "" && *older != *value:
		c.scope.Errorf(olderPath, "is the older spelling of %s, and differs from it; keep one", newerKey)
	}
	return false
}

func (c *converter) pullPolicy(policy string, spelt *report.Path) corev1.PullPolicy {
	switch converted := corev1.PullPolicy(strings.TrimPrefix(policy, "Pull")); {
	case policy == "", converted == corev1.PullAlways, converted == corev1.PullNever, converted == corev1.PullIfNotPresent:
		return converted
	}
	c.scope.Errorf(spelt, "must be PullAlways, PullIfNotPresent or PullNever, not %s", report.Quote(policy))
	return ""
}

func (c *converter) resources(declared container, path, spelt *report.Path) corev1.ResourceRequirements {
	var converted corev1.ResourceRequirements
	if declared.Memory != 0 {
		format := resource.DecimalSI
		if declared.Memory%(1<<20) == 0 {
			format = resource.BinarySI
		}
		converted.Limits = corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(declared.Memory, format)}
		c.scope.Spell(path.Key("limits", "memory"), spelt.Key("memory"))
	}
	if declared.CPU != 0 {
		converted.Requests = corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(declared.CPU, resource.DecimalSI)}
		c.scope.Spell(path.Key("requests", "cpu"), spelt.Key("cpu"))
	}
	return converted
}

func (c *converter) mount(declared volumeMount, path, spelt *report.Path) corev1.VolumeMount {
	converted := corev1.VolumeMount{Name: declared.Name, MountPath: declared.MountPath, ReadOnly: declared.ReadOnly}
	speltPath := spelt.Key("mountPath")
	if c.useOlder(&converted.MountPath, declared.Path, spelt.Key("path"), "mountPath") {
		speltPath = spelt.Key("path")
		c.scope.Spell(path.Key("mountPath"), speltPath)
	}
	switch strings.ToUpper(declared.MountType) {
	case "", "LOCAL":
	case "HOST":
		converted.Name = c.hostVolume(converted, spelt, speltPath)
	default:
		c.scope.Errorf(spelt.Key("mountType"), "must be HOST or LOCAL, not %s", report.Quote(declared.MountType))
	}
	return converted
}

// literal protects text from the expansion of "$(NAME)" and "$$", which 2014
// did not have.
func literal(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	var escaped strings.Builder
	for i := range len(text) {
		escaped.WriteByte(text[i])
		if strings.HasPrefix(text[i:], "$$") || strings.HasPrefix(text[i:], "$(") {
			escaped.WriteByte('$')
		}
	}
	return escaped.String()
}

func (p *probe) convert() *corev1.Probe {
	if p == nil {
		return nil
	}
	converted := &corev1.Probe{InitialDelaySeconds: p.InitialDelaySeconds}
	converted.Exec, converted.HTTPGet = p.Exec.convert(), p.HTTPGet.convert()
	if p.TCPSocket != nil {
		converted.TCPSocket = &corev1.TCPSocketAction{Port: p.TCPSocket.Port}
	}
	return converted
}

func (h *hook) convert() *corev1.LifecycleHandler {
	if h == nil {
		return nil
	}
	return &corev1.LifecycleHandler{Exec: h.Exec.convert(), HTTPGet: h.HTTPGet.convert()}
}

func (e *exec) convert() *corev1.ExecAction {
	if e == nil {
		return nil
	}
	return &corev1.ExecAction{Command: e.Command}
}

func (h *httpGet) convert() *corev1.HTTPGetAction {
	if h == nil {
		return nil
	}
	return &corev1.HTTPGetAction{Path: h.Path, Host: h.Host, Port: h.Port}
}
