package validate

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/report"
	"podagent/manifests/internal/spelling"
)

func (v *validator) volumes(volumes []corev1.Volume, list *report.Path) {
	v.volumesUnknown = v.Failed(list)
	for i := range volumes {
		volume, at := &volumes[i], list.Index(i)
		v.volumesUnknown = v.volumesUnknown || volume.Name == ""
		v.uniqueLabel(at, volume.Name, v.volumeNames)
		first := ""
		for source := range setFields(reflect.ValueOf(volume.VolumeSource)) {
			if first != "" {
				v.Errorf(at.Key(source), "a volume has one source, and this one already has %s", first)
			}
			first = source
		}
		if volume.HostPath != nil {
			v.hostPath(volume.HostPath, at.Key("hostPath"))
		}
	}
}

func (v *validator) hostPath(source *corev1.HostPathVolumeSource, at *report.Path) {
	v.absolute(at.Key("path"), source.Path)
	if slices.Contains(strings.Split(source.Path, "/"), "..") {
		v.Errorf(at.Key("path"), `must not contain ".."`)
	}
	if *source.Type != corev1.HostPathUnset {
		oneOf(v, at.Key("type"), *source.Type, corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate,
			corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket, corev1.HostPathCharDev, corev1.HostPathBlockDev)
	}
}

func (v *validator) absolute(at *report.Path, value string) {
	if value == "" {
		v.Errorf(at, "is required")
	} else if !path.IsAbs(value) {
		v.Errorf(at, "must be an absolute path, not %s", report.Quote(value))
	}
}

func (v *validator) mounts(mounts []corev1.VolumeMount, list *report.Path) {
	taken := map[string]*report.Path{}
	for i := 0; i < len(mounts) && !v.Stopped(); i++ {
		at := list.Index(i)
		v.mountedVolume(at.Key("name"), mounts[i].Name)
		v.absolute(at.Key("mountPath"), mounts[i].MountPath)
		target := path.Clean(mounts[i].MountPath)
		switch first, found := taken[target]; {
		case target == "/":
			v.Errorf(at.Key("mountPath"), "cannot mount a volume over the container's root")
		case hasMountOptions(target):
			v.refuse(at.Key("mountPath"), `the options after ":" would become part of the path; use readOnly for ":ro"`)
		case found:
			v.Errorf(at.Key("mountPath"), "%s is already mounted by %s", report.Quote(target), v.Name(first))
		default:
			taken[target] = at
		}
	}
}

func hasMountOptions(target string) bool {
	colon := strings.LastIndexByte(target, ':')
	option, _, _ := strings.Cut(target[colon+1:], ",")
	return colon >= 0 && slices.Contains([]string{"ro", "rw", "z", "Z", "U"}, option)
}

func (v *validator) mountedVolume(at *report.Path, name string) {
	if name == "" {
		v.Errorf(at, "is required")
		return
	}
	if _, declared := v.volumeNames[name]; declared || v.volumesUnknown {
		return
	}
	v.Errorf(at, "no volume is named %s%s", report.Quote(name), suggest(name, slices.Sorted(maps.Keys(v.volumeNames))))
}

func suggest(name string, known []string) string {
	if nearest, found := spelling.Nearest(name, known); found {
		return "; did you mean " + report.Quote(nearest) + "?"
	}
	return ""
}
