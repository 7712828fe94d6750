package early

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/parse/report"
)

const gracePeriodSeconds int64 = 10

// IsVersion reports whether version is one of 2014.
func IsVersion(version string) bool {
	return version == "v1beta1" || version == "v1beta2"
}

// converter builds one pod. Its paths are those of v1; it tells the scope how
// the input spells each one that differs.
type converter struct {
	scope *report.Scope
	// manifest is where the input has the pod's spec.
	manifest *report.Path
	pod      *corev1.Pod
	// volumeNames maps each name in use to whether the input declared it.
	volumeNames map[string]bool
	hostVolumes map[string]string
}

// Convert returns the v1 Pod, which has no name if the input has no id.
func (p *Pod) Convert(scope *report.Scope) *corev1.Pod {
	pod := p.DesiredState.Manifest.convert(scope, report.At("desiredState", "manifest"))
	if pod.Labels != nil {
		scope.Warnf(report.At("metadata", "labels"), "ignored: a Pod's labels stand beside its desiredState")
	}
	pod.Namespace, pod.Labels, pod.Annotations = p.Namespace, p.Labels, p.Annotations
	for _, key := range []string{"namespace", "labels", "annotations"} {
		scope.Spell(report.At("metadata", key), report.At(key))
	}
	if p.ID != "" || pod.Name == "" {
		pod.Name = p.ID
		scope.Spell(report.At("metadata", "name"), report.At("id"))
	}
	if p.UID != "" {
		pod.UID = types.UID(p.UID)
		scope.Spell(report.At("metadata", "uid"), report.At("uid"))
	}
	pod.Spec.NodeName = p.DesiredState.Host
	scope.Spell(report.At("spec", "nodeName"), report.At("desiredState", "host"))
	return pod
}

// Convert returns the v1 Pod, which has no name if the input has no id.
func (m *Manifest) Convert(scope *report.Scope) *corev1.Pod {
	return m.convert(scope, nil)
}

func (m *Manifest) convert(scope *report.Scope, at *report.Path) *corev1.Pod {
	scope.Spell(report.At("spec"), at)
	scope.Spell(report.At("metadata", "name"), at.Key("id"))
	scope.Spell(report.At("metadata", "uid"), at.Key("uuid"))
	for _, version := range [][2]string{{"version", m.Version}, {"apiVersion", m.APIVersion}} {
		if version[1] != "" && !IsVersion(version[1]) {
			scope.Errorf(at.Key(version[0]), "must be v1beta1 or v1beta2, not %s", report.Quote(version[1]))
		}
	}
	c := converter{scope: scope, manifest: at, pod: &corev1.Pod{}, volumeNames: map[string]bool{}, hostVolumes: map[string]string{}}
	c.pod.Name, c.pod.UID, c.pod.Labels = m.ID, types.UID(m.UUID), m.Labels
	scope.Spell(report.At("metadata", "labels"), at.Key("labels"))
	c.pod.Spec.TerminationGracePeriodSeconds = new(gracePeriodSeconds)
	c.restartPolicy(m.RestartPolicy)
	for i, declared := range m.Volumes {
		c.volume(declared, i)
	}
	for i, declared := range m.Containers {
		c.pod.Spec.Containers = append(c.pod.Spec.Containers, c.container(declared, i))
	}
	nameContainers(c.pod.Spec.Containers)
	return c.pod
}

func (c *converter) restartPolicy(policy restartPolicy) {
	choose := func(choice *struct{}, meaning corev1.RestartPolicy) {
		if choice == nil {
			return
		}
		if c.pod.Spec.RestartPolicy != "" {
			c.scope.Errorf(c.manifest.Key("restartPolicy"), "must have only one of always, onFailure and never")
		}
		c.pod.Spec.RestartPolicy = meaning
	}
	choose(policy.Always, corev1.RestartPolicyAlways)
	choose(policy.OnFailure, corev1.RestartPolicyOnFailure)
	choose(policy.Never, corev1.RestartPolicyNever)
}

func (c *converter) volume(declared volume, index int) {
	source := c.manifest.Key("volumes").Index(index).Key("source")
	converted := corev1.Volume{Name: declared.Name}
	if dir := declared.Source.HostDir; dir != nil {
		converted.HostPath = &corev1.HostPathVolumeSource{Path: dir.Path}
		c.scope.Spell(report.At("spec", "volumes").Index(index).Key("hostPath"), source.Key("hostDir"))
		if declared.Source.EmptyDir != nil {
			c.scope.Errorf(source, "must have only one of hostDir and emptyDir")
		}
	}
	if declared.Source.PersistentDisk != nil {
		c.scope.Errorf(source.Key("persistentDisk"), "not supported; mount the disk on the host and use hostDir")
	}
	c.volumeNames[declared.Name] = true
	c.pod.Spec.Volumes = append(c.pod.Spec.Volumes, converted)
}

// hostVolume returns the name of the volume for a mount of type HOST, and adds
// that volume if it is new. The input has the mount at spelt.
func (c *converter) hostVolume(mount corev1.VolumeMount, spelt, speltPath *report.Path) string {
	if c.volumeNames[mount.Name] {
		return mount.Name
	}
	if name, found := c.hostVolumes[mount.MountPath]; found {
		return name
	}
	name := mount.Name
	if _, taken := c.volumeNames[name]; taken || name == "" {
		name = freeName("host", len(c.pod.Spec.Volumes)+1, c.volumeNames)
	}
	c.volumeNames[name], c.hostVolumes[mount.MountPath] = false, name
	path := report.At("spec", "volumes").Index(len(c.pod.Spec.Volumes))
	c.scope.Spell(path, spelt)
	c.scope.Spell(path.Key("hostPath", "path"), speltPath)
	c.pod.Spec.Volumes = append(c.pod.Spec.Volumes, corev1.Volume{
		Name:         name,
		VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: mount.MountPath}},
	})
	return name
}
