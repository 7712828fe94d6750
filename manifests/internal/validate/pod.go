// Package validate finds what is wrong with a defaulted pod, and what in it
// the agent cannot do.
package validate

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"podagent/manifests/internal/report"
)

// RestartOnConfigChange is the one annotation that the agent reads.
const RestartOnConfigChange = "podagent/restart-on-config-change"

type validator struct {
	*report.Scope
	allowPrivileged bool
	volumeNames     map[string]*report.Path
	// volumesUnknown is set when some volume's name could not be read.
	volumesUnknown bool
	hostPorts      map[hostPort]*report.Path
}

// Pod reports every problem of pod to scope.
func Pod(pod *corev1.Pod, scope *report.Scope, allowPrivileged bool) {
	v := validator{
		Scope: scope, allowPrivileged: allowPrivileged,
		volumeNames: map[string]*report.Path{}, hostPorts: map[hostPort]*report.Path{},
	}
	v.metadata(&pod.ObjectMeta)
	spec, path := &pod.Spec, report.At("spec")
	oneOf(&v, path.Key("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	v.between(path.Key("terminationGracePeriodSeconds"), *spec.TerminationGracePeriodSeconds, 0, math.MaxInt32)
	v.volumes(spec.Volumes, path.Key("volumes"))
	if len(spec.Containers) == 0 {
		v.Errorf(path.Key("containers"), "must list at least one container")
	}
	names := map[string]*report.Path{}
	for i := 0; i < len(spec.Containers) && !v.Stopped(); i++ {
		at := path.Key("containers").Index(i)
		v.uniqueLabel(at, spec.Containers[i].Name, names)
		v.container(&spec.Containers[i], at)
	}
	v.support(reflect.ValueOf(pod), nil)
}

func (v *validator) metadata(pod *metav1.ObjectMeta) {
	path := report.At("metadata")
	v.name(path.Key("name"), pod.Name, podName)
	v.name(path.Key("namespace"), pod.Namespace, namespaceName)
	if pod.UID != "" {
		v.name(path.Key("uid"), string(pod.UID), uid)
	}
	const keyRule = `the key must be at most 63 letters, digits, "-", "_" and ".", after an optional "domain/"`
	for _, key := range slices.Sorted(maps.Keys(pod.Labels)) {
		if len(validation.IsQualifiedName(key)) > 0 {
			v.Errorf(path.Key("labels", key), keyRule)
		} else if len(validation.IsValidLabelValue(pod.Labels[key])) > 0 {
			v.Errorf(path.Key("labels", key), `must be at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			v.Errorf(path.Key("annotations", key), keyRule)
		} else if namesOwnProfile(key, pod.Annotations[key]) {
			v.refuse(path.Key("annotations", key), runsLooser)
		}
	}
}

// namesOwnProfile spots the annotations that came before the fields for
// AppArmor and seccomp.
func namesOwnProfile(key, value string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasPrefix(value, "localhost/") &&
		(domain == "container.apparmor.security.beta.kubernetes.io" || strings.HasSuffix(domain, "seccomp.security.alpha.kubernetes.io"))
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
