package kinds

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podagent/internal/kinds/defaults"
	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

var PersistentVolumeClaim = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
	Plural:           "persistentvolumeclaims",
	ShortNames:       []string{"pvc"},
	Columns:          "Name,Status,Volume,Capacity,Access Modes,StorageClass,VolumeAttributesClass,Age,+VolumeMode",
	Rules: validate.Rules{
		"PersistentVolumeClaimSpec": {
			validate.Works("accessModes storageClassName resources volumeMode"),
			validate.Harmless(`volumeName selector={} volumeAttributesClassName=""`, "the claim gets a directory of its own, not a PersistentVolume; use a hostPath for data that exists"),
			validate.Refused(`dataSource={"apiGroup":null,"kind":"","name":""} dataSourceRef`, "the claim would start empty; copy the data into its directory"),
		},
		"VolumeResourceRequirements": {
			validate.Works("requests"),
			validate.Refused("limits", "a claim is a plain directory, which nothing keeps from growing"),
		},
	},
}, funcs[*corev1.PersistentVolumeClaim]{
	setDefaults: func(c *corev1.PersistentVolumeClaim) {
		defaults.Fill(&c.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	},
	check: checkClaim,
	cells: claimCells,
})

func checkClaim(claim *corev1.PersistentVolumeClaim, v *validate.Validator) {
	v.Metadata(claim)
	checkClaimSpec(v, &claim.Spec)
	v.Support(claim)
}

func checkClaimSpec(v *validate.Validator, spec *corev1.PersistentVolumeClaimSpec) {
	path := report.At("spec")
	for i, mode := range spec.AccessModes {
		at := path.Key("accessModes").Index(i)
		if mode == corev1.ReadWriteOncePod {
			v.Postpone(at, "a second pod would not be kept from the claim; use ReadWriteOnce")
		}
		validate.OneOf(v, at, mode, corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany)
	}
	if *spec.VolumeMode == corev1.PersistentVolumeBlock {
		v.Refuse(path.Key("volumeMode"), "a claim is a directory; use a hostPath of type BlockDevice")
	}
	validate.OneOf(v, path.Key("volumeMode"), *spec.VolumeMode, corev1.PersistentVolumeFilesystem, corev1.PersistentVolumeBlock)
	for _, name := range slices.Sorted(maps.Keys(spec.Resources.Requests)) {
		at := path.Key("resources", "requests", string(name))
		if name != corev1.ResourceStorage {
			v.Ignore(at, "a claim requests only storage"+report.Suggest(string(name), []string{string(corev1.ResourceStorage)}))
		}
		v.Amount(at, name, spec.Resources.Requests[name])
	}
}

func claimCells(c *corev1.PersistentVolumeClaim) []string {
	var capacity string
	if size, known := c.Status.Capacity[corev1.ResourceStorage]; known {
		capacity = size.String()
	}
	var modes []string
	short := strings.NewReplacer("ReadWriteOncePod", "RWOP", "ReadWriteOnce", "RWO", "ReadOnlyMany", "ROX", "ReadWriteMany", "RWX")
	for _, mode := range c.Status.AccessModes {
		modes = append(modes, short.Replace(string(mode)))
	}
	return []string{
		c.Name, string(c.Status.Phase), c.Spec.VolumeName, capacity, strings.Join(modes, ","), ptr.Deref(c.Spec.StorageClassName, ""),
		ptr.Deref(c.Spec.VolumeAttributesClassName, unsetValue), ageOf(c.CreationTimestamp), string(ptr.Deref(c.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)),
	}
}
