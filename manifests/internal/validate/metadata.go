package validate

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"podagent/manifests/internal/report"
)

// The annotations that the agent reads.
const (
	RestartOnConfigChange = "podagent/restart-on-config-change"
	RollbackAfter         = "podagent/rollback-after"
	HostIP                = "podagent/host-ip"
)

const keyRule = `the key must be at most 63 letters, digits, "-", "_" and ".", after an optional "domain/"`

func (v *validator) metadata(meta *metav1.ObjectMeta) {
	path := report.At("metadata")
	v.name(path.Key("name"), meta.Name, objectName)
	v.name(path.Key("namespace"), meta.Namespace, namespaceName)
	if meta.UID != "" {
		v.name(path.Key("uid"), string(meta.UID), uid)
	}
	for _, key := range slices.Sorted(maps.Keys(meta.Labels)) {
		switch at := path.Key("labels", key); {
		case !isLabelKey(key):
			v.Errorf(at, keyRule)
		case len(validation.IsValidLabelValue(meta.Labels[key])) > 0:
			v.Errorf(at, `must be at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`)
		case key == RestartOnConfigChange:
			v.misplacedAnnotation(at)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(meta.Annotations)) {
		v.annotation(path.Key("annotations", key), key, meta.Annotations[key])
	}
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
	case key == RestartOnConfigChange && v.spec == nil:
		v.misplacedAnnotation(at)
	case key == RestartOnConfigChange:
		oneOf(v, at, value, "true", "false")
	case domain == "podagent" || strings.HasSuffix(key, strings.TrimPrefix(RestartOnConfigChange, "podagent/")):
		v.Warnf(at, "unknown annotation, ignored; did you mean %q?", RestartOnConfigChange)
	case ownProfile && domain == "container.apparmor.security.beta.kubernetes.io":
		v.postpone(at, noAppArmor)
	case ownProfile && strings.HasSuffix(domain, "seccomp.security.alpha.kubernetes.io"):
		v.refuse(at, "name the profile in securityContext.seccompProfile")
	}
}

func (v *validator) misplacedAnnotation(at *report.Path) {
	v.Warnf(at, "has no effect here; it belongs in a pod's metadata.annotations")
}
