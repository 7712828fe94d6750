package defaults

import corev1 "k8s.io/api/core/v1"

const fileMode = 0o644

func volume(source *corev1.VolumeSource) {
	if *source == (corev1.VolumeSource{}) {
		source.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if dir := source.EmptyDir; dir != nil && dir.SizeLimit != nil && dir.SizeLimit.IsZero() {
		dir.SizeLimit = nil
	}
	if source.HostPath != nil {
		fill(&source.HostPath.Type, corev1.HostPathUnset)
	}
	if source.ConfigMap != nil {
		fill(&source.ConfigMap.DefaultMode, fileMode)
	}
	if source.Secret != nil {
		fill(&source.Secret.DefaultMode, fileMode)
	}
	if source.DownwardAPI != nil {
		fill(&source.DownwardAPI.DefaultMode, fileMode)
		downwardFiles(source.DownwardAPI.Items)
	}
	if source.Projected == nil {
		return
	}
	fill(&source.Projected.DefaultMode, fileMode)
	for _, projection := range source.Projected.Sources {
		if projection.DownwardAPI != nil {
			downwardFiles(projection.DownwardAPI.Items)
		}
	}
}

func downwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		selectors(file.FieldRef, file.ResourceFieldRef)
	}
}
