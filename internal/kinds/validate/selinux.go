package validate

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/kinds/relabel"
	"podagent/internal/parse/report"
)

var seLinuxLevel = sync.OnceValue(func() *regexp.Regexp {
	const level = `s\d+(:c\d+([.,]c\d+)*)?`
	return regexp.MustCompile(`^` + level + `(-` + level + `)?$`)
})

// seLinux checks the form alone. Only the host's policy knows the names.
func (v *Validator) seLinux(options *corev1.SELinuxOptions, path *report.Path) {
	if options == nil {
		return
	}
	v.OptionalName(path.Key("user"), options.User, ObjectName)
	v.OptionalName(path.Key("role"), options.Role, ObjectName)
	v.OptionalName(path.Key("type"), options.Type, ObjectName)
	if options.Level != "" && !seLinuxLevel().MatchString(options.Level) {
		v.Errorf(path.Key("level"), "must be a level such as s0:c123,c456, not %s", report.Quote(options.Level))
	}
}

func (v *Validator) podmanMountOptions(at *report.Path, key, value string) {
	switch hostPath, option := relabel.FromPodman(key, value); {
	case v.spec == nil:
		v.Warnf(at, "has no effect here; it belongs in a pod's metadata.annotations")
	case option == "":
		v.Ignore(at, `write "<host path>:z" or "<host path>:Z" under the key `+relabel.PodmanAnnotation)
	case !slices.ContainsFunc(v.spec.Volumes, func(volume corev1.Volume) bool { return volume.HostPath != nil && volume.HostPath.Path == hostPath }):
		v.Warnf(at, "has no effect, as no hostPath volume has the path %s", report.Quote(hostPath))
	}
}

// relabelAnnotation is written by the defaults, but an export may have been edited since.
func (v *Validator) relabelAnnotation(at *report.Path, value string) {
	unmatched := "," + value + ","
	v.eachContainer(func(c *corev1.Container, _ *report.Path, _ bool) {
		for _, mount := range c.VolumeMounts {
			for _, option := range []relabel.Option{relabel.Shared, relabel.Private} {
				unmatched = strings.Replace(unmatched, ","+relabel.Entry(c.Name, mount.MountPath, option)+",", ",", 1)
			}
		}
	})
	if unmatched = strings.Trim(unmatched, ","); unmatched != "" {
		v.Warnf(at, `%s names no mount, and is ignored; write ":z" or ":Z" after the mountPath`, report.Quote(unmatched))
	}
}
