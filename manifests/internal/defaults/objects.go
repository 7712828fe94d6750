package defaults

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// metadata also drops kubectl's copy of the whole object, which for a Secret
// repeats its values.
func metadata(kind string, meta *metav1.ObjectMeta) metav1.TypeMeta {
	meta.Namespace = cmp.Or(meta.Namespace, metav1.NamespaceDefault)
	if delete(meta.Annotations, corev1.LastAppliedConfigAnnotation); len(meta.Annotations) == 0 {
		meta.Annotations = nil
	}
	if kind != "Pod" {
		meta.UID = ""
	}
	return metav1.TypeMeta{APIVersion: "v1", Kind: kind}
}

// ConfigMap sets the defaults of a ConfigMap.
func ConfigMap(config *corev1.ConfigMap) {
	config.TypeMeta = metadata("ConfigMap", &config.ObjectMeta)
}

// Secret sets the defaults of a Secret, and moves its stringData over its data.
func Secret(secret *corev1.Secret) {
	secret.TypeMeta = metadata("Secret", &secret.ObjectMeta)
	secret.Type = cmp.Or(secret.Type, corev1.SecretTypeOpaque)
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

// Claim sets the defaults of a PersistentVolumeClaim.
func Claim(claim *corev1.PersistentVolumeClaim) {
	claim.TypeMeta = metadata("PersistentVolumeClaim", &claim.ObjectMeta)
	fill(&claim.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
}
