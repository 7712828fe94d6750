package defaults

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConfigMap sets the defaults of a ConfigMap.
func ConfigMap(config *corev1.ConfigMap) {
	config.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}
	config.Namespace = cmp.Or(config.Namespace, metav1.NamespaceDefault)
}

// Secret sets the defaults of a Secret, and moves its stringData over its data.
func Secret(secret *corev1.Secret) {
	secret.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}
	secret.Namespace = cmp.Or(secret.Namespace, metav1.NamespaceDefault)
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
	claim.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
	claim.Namespace = cmp.Or(claim.Namespace, metav1.NamespaceDefault)
	if claim.Spec.VolumeMode == nil {
		claim.Spec.VolumeMode = new(corev1.PersistentVolumeFilesystem)
	}
}
