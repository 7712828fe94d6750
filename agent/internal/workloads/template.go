package workloads

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/manifests"
)

// newPod makes a pod of owner from a template, with further labels.
func newPod(owner manifests.Key, template *corev1.PodTemplateSpec, name string, labels map[string]string) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: owner.Namespace, Labels: map[string]string{}, Annotations: maps.Clone(template.Annotations),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.Kind.APIVersion(), Kind: string(owner.Kind), Name: owner.Name, Controller: new(true)}},
		},
		Spec: *template.Spec.DeepCopy(),
	}
	maps.Copy(pod.Labels, template.Labels)
	maps.Copy(pod.Labels, labels)
	return pod
}
