package podspec

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests"
)

// File is one file of a configMap, secret, downwardAPI or projected volume.
type File struct {
	// Path is clean, relative, and does not begin with "..".
	Path string
	Data []byte
	Mode fs.FileMode
}

// Files returns, by volume name, the content of each such volume that a container mounts.
func (v *Version) Files(spec *corev1.Container, facts Facts) (map[string][]File, error) {
	files, err := v.reader(facts).files(spec)
	if sizeOf(files) > maxFilesInForce {
		return nil, tooManyBytes(spec, maxFilesInForce)
	}
	return files, err
}

func (r reader) files(spec *corev1.Container) (map[string][]File, error) {
	volumes := map[string][]File{}
	for _, volume := range MountedVolumes(r.pod, spec) {
		projections, defaultMode := projectionsOf(&volume)
		if projections == nil {
			continue
		}
		// Of two sources for one path, the later wins.
		content, added := map[string]File{}, 0
		add := func(name string, data []byte, mode *int32) {
			mode = cmp.Or(mode, defaultMode, new(corev1.ProjectedVolumeSourceDefaultMode))
			file := File{Path: path.Clean(name), Data: data, Mode: fs.FileMode(*mode).Perm()}
			content[file.Path] = file
			added += len(name) + entryCost
		}
		for _, projection := range projections {
			added = entryCost
			if err := r.project(projection, spec, add); err != nil {
				return nil, err
			}
			if err := r.work.spend(added); err != nil {
				return nil, err
			}
		}
		volumes[volume.Name] = slices.AppendSeq([]File{}, maps.Values(content))
		slices.SortFunc(volumes[volume.Name], func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	}
	// Each mount looks at every file of its volume.
	looks := 0
	for _, mount := range spec.VolumeMounts {
		looks += len(volumes[mount.Name])
	}
	if err := r.work.spend(looks * lookCost); err != nil {
		return nil, err
	}
	return volumes, nil
}

func (r reader) project(projection corev1.VolumeProjection, spec *corev1.Container, add func(string, []byte, *int32)) error {
	if downward := projection.DownwardAPI; downward != nil && !r.withoutDownwardFiles {
		for _, item := range downward.Items {
			if item.FieldRef != nil {
				add(item.Path, remember(&r.values.fields, item.FieldRef.FieldPath, func() []byte { return []byte(r.field(item.FieldRef)) }), item.Mode)
			} else if item.ResourceFieldRef != nil {
				add(item.Path, []byte(r.amount(item.ResourceFieldRef, spec)), item.Mode)
			}
		}
	}
	ref, items := projectionReference(projection)
	if ref.kind == "" {
		return nil
	}
	data, err := r.find(ref)
	if data == nil {
		return err
	}
	values := r.values.files(data)
	if len(items) == 0 {
		for key, value := range values {
			add(key, value, nil)
		}
	}
	for _, item := range items {
		if value, found := values[item.Key]; found {
			add(item.Path, value, item.Mode)
		} else if err := r.missingKey(ref, item.Key); err != nil {
			return err
		}
	}
	return nil
}

// projectionsOf reads every kind of volume that holds files as a projected
// one. It returns nil for the other kinds.
func projectionsOf(volume *corev1.Volume) (projections []corev1.VolumeProjection, defaultMode *int32) {
	switch {
	case volume.Projected != nil:
		return append([]corev1.VolumeProjection{}, volume.Projected.Sources...), volume.Projected.DefaultMode
	case volume.ConfigMap != nil:
		source := volume.ConfigMap
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: source.LocalObjectReference, Items: source.Items, Optional: source.Optional,
		}}}, source.DefaultMode
	case volume.Secret != nil:
		source := volume.Secret
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: source.SecretName}, Items: source.Items, Optional: source.Optional,
		}}}, source.DefaultMode
	case volume.DownwardAPI != nil:
		return []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: volume.DownwardAPI.Items}}}, volume.DownwardAPI.DefaultMode
	}
	return nil, nil
}

func projectionReference(projection corev1.VolumeProjection) (reference, []corev1.KeyToPath) {
	switch configMap, secret := projection.ConfigMap, projection.Secret; {
	case configMap != nil:
		return reference{manifests.KindConfigMap, configMap.Name, isTrue(configMap.Optional)}, configMap.Items
	case secret != nil:
		return reference{manifests.KindSecret, secret.Name, isTrue(secret.Optional)}, secret.Items
	}
	return reference{}, nil
}
