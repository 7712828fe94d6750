package validate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"podagent/manifests/internal/report"
)

const keyRule = `the key must be at most 63 letters, digits, "-", "_" and ".", after an optional "domain/"`

func (v *validator) metadata(meta *metav1.ObjectMeta) {
	path := report.At("metadata")
	v.name(path.Key("name"), meta.Name, objectName)
	v.name(path.Key("namespace"), meta.Namespace, dnsLabel)
	if meta.UID != "" {
		v.name(path.Key("uid"), string(meta.UID), uid)
	}
	v.labelsAndAnnotations(meta)
}

func (v *validator) labelsAndAnnotations(meta *metav1.ObjectMeta) {
	path := report.At("metadata")
	v.labels(path.Key("labels"), meta.Labels)
	for _, key := range slices.Sorted(maps.Keys(meta.Annotations)) {
		v.annotation(path.Key("annotations", key), key, meta.Annotations[key])
	}
}

// labels reports whether they are all valid.
func (v *validator) labels(path *report.Path, labels map[string]string) bool {
	valid := !v.Failed(path)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at := path.Key(key)
		switch {
		case !isLabelKey(key):
			v.Errorf(at, keyRule)
		case len(validation.IsValidLabelValue(labels[key])) > 0:
			v.Errorf(at, `must be at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`)
		case slices.Contains(ownAnnotations, key):
			v.misplacedAnnotation(at, key)
		}
		valid = valid && !v.Failed(at)
	}
	return valid
}

func isLabelKey(key string) bool {
	return len(validation.IsQualifiedName(key)) == 0
}

func isAnnotationKey(key string) bool {
	return isLabelKey(strings.ToLower(key))
}

func (v *validator) annotation(at *report.Path, key, value string) {
	domain, _, _ := strings.Cut(strings.ToLower(key), "/")
	ownProfile := strings.HasPrefix(value, "localhost/")
	switch {
	case strings.HasPrefix(key, "bind-mount-options"):
		v.ignore(at, "volumes are not relabelled for SELinux")
	case domain == "io.podman.annotations.userns", domain == "io.podman.annotations.pids-limit":
		v.refuse(at, "the pod would run without this restriction of podman's")
	case domain == "io.podman.annotations.volumes-from", domain == "volume.podman.io":
		v.ignore(at, "only podman reads this, so the data will not be where podman puts it")
	case !isAnnotationKey(key):
		v.Errorf(at, keyRule)
	case slices.Contains(ownAnnotations, key):
		v.ownAnnotation(at, key, value)
	case domain == "podagent" || meantAnnotation(key) != "":
		v.unknownAnnotation(at, key)
	case key == corev1.AnnotationLoadBalancerSourceRangesKey:
		v.refuse(at, openToAll)
	case ownProfile && domain == "container.apparmor.security.beta.kubernetes.io":
		v.postpone(at, noAppArmor)
	case ownProfile && strings.HasSuffix(domain, "seccomp.security.alpha.kubernetes.io"):
		v.refuse(at, "name the profile in securityContext.seccompProfile")
	}
}
