package validate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/parse/report"
)

// blankTokenVolumes finds the volumes of API credentials that a cluster adds to
// a pod, and returns their names. They are emptied rather than removed, so that
// problems further down keep their indexes.
func blankTokenVolumes(scope *report.Scope, spec *corev1.PodSpec) map[string]bool {
	names := map[string]bool{}
	for i, volume := range spec.Volumes {
		if strings.HasPrefix(volume.Name, "kube-api-access-") && volume.Projected != nil &&
			slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil }) {
			scope.Warnf(report.At("spec", "volumes").Index(i), "dropped with its mounts: a cluster added it for its API server, and there is none here")
			spec.Volumes[i].Projected = nil
			names[volume.Name] = true
		}
	}
	return names
}

func dropVolumes(spec *corev1.PodSpec, names map[string]bool) {
	spec.Volumes = Without(spec.Volumes, func(volume corev1.Volume) bool { return names[volume.Name] })
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].VolumeMounts = Without(containers[i].VolumeMounts, func(mount corev1.VolumeMount) bool { return names[mount.Name] })
		}
	}
}

// Without gives nil when nothing is left, as if the list was never written.
func Without[T any](list []T, unwanted func(T) bool) []T {
	if list = slices.DeleteFunc(list, unwanted); len(list) == 0 {
		return nil
	}
	return list
}
