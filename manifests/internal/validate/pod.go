// Package validate finds what is wrong with a defaulted object, and what in it
// the agent cannot do.
package validate

import (
	"math"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/report"
)

type validator struct {
	*report.Scope
	// rollsBack and service say which annotations have an effect.
	rollsBack bool
	service   *corev1.ServiceSpec
	// The rest is set for a pod or a template only.
	spec           *corev1.PodSpec
	permits        Permits
	containerNames map[string]*report.Path
	volumeNames    map[string]*report.Path
	// volumesUnknown is set when some volume's name could not be read.
	volumesUnknown bool
	hostPorts      map[hostPort]*report.Path
	firstHostPort  *report.Path
}

// Permits is what a pod may ask for where it is to run.
type Permits struct {
	Privileged bool
	// Cluster stands for several machines and a scheduler.
	Cluster bool
}

// Pod reports every problem of pod to scope.
func Pod(pod *corev1.Pod, scope *report.Scope, permits Permits) {
	v := podValidator(&pod.Spec, scope, permits)
	v.rollsBack = true
	v.metadata(&pod.ObjectMeta)
	v.podSpec(nil)
	v.support(reflect.ValueOf(pod), nil)
}

func podValidator(spec *corev1.PodSpec, scope *report.Scope, permits Permits) *validator {
	return &validator{
		Scope: scope, spec: spec, permits: permits,
		containerNames: map[string]*report.Path{}, volumeNames: map[string]*report.Path{}, hostPorts: map[hostPort]*report.Path{},
	}
}

// podSpec lets mounts name the claim templates as well as the volumes.
func (v *validator) podSpec(claims []corev1.PersistentVolumeClaim) {
	spec, path := v.spec, report.At("spec")
	oneOf(v, path.Key("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	v.between(path.Key("terminationGracePeriodSeconds"), *spec.TerminationGracePeriodSeconds, 0, math.MaxInt32)
	if deadline := spec.ActiveDeadlineSeconds; deadline != nil {
		v.between(path.Key("activeDeadlineSeconds"), *deadline, 1, math.MaxInt32)
	}
	for i, secret := range spec.ImagePullSecrets {
		v.name(path.Key("imagePullSecrets").Index(i).Key("name"), secret.Name, objectName)
	}
	v.network(path)
	v.podSecurity(path)
	if len(spec.Containers) == 0 {
		v.Errorf(path.Key("containers"), "must list at least one container")
	}
	// Volumes and containers refer to each other by name.
	v.eachContainer(func(c *corev1.Container, at *report.Path, _ bool) {
		v.uniqueName(at, c.Name, shortName, v.containerNames)
	})
	v.volumes(spec.Volumes, path.Key("volumes"))
	for i := range claims {
		v.volumeNames[claims[i].Name] = nil
		v.volumesUnknown = v.volumesUnknown || claims[i].Name == ""
	}
	v.eachContainer(v.container)
}

func (v *validator) eachContainer(check func(c *corev1.Container, at *report.Path, isInit bool)) {
	for i := 0; i < len(v.spec.InitContainers) && !v.Stopped(); i++ {
		check(&v.spec.InitContainers[i], report.At("spec", "initContainers").Index(i), true)
	}
	for i := 0; i < len(v.spec.Containers) && !v.Stopped(); i++ {
		check(&v.spec.Containers[i], report.At("spec", "containers").Index(i), false)
	}
}

func (v *validator) between(path *report.Path, value, least, most int64) {
	if value < least || value > most {
		v.Errorf(path, "must be from %d to %d, not %d", least, most, value)
	}
}

func oneOf[T ~string](v *validator, path *report.Path, value T, choices ...T) {
	if slices.Contains(choices, value) {
		return
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	last := len(names) - 1
	v.Errorf(path, "must be %s or %s, not %s", strings.Join(names[:last], ", "), names[last], report.Quote(string(value)))
}

// exactlyOne checks that one of several alternatives is set.
func (v *validator) exactlyOne(path *report.Path, choices string, set ...bool) {
	if first := slices.Index(set, true); first < 0 || slices.Contains(set[first+1:], true) {
		v.Errorf(path, "must have exactly one of %s", choices)
	}
}

func isTrue(flag *bool) bool {
	return flag != nil && *flag
}
