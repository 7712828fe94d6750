package workloads

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podagent/internal/kinds/relabel"
	"podagent/manifests"
)

// newPod makes a pod of owner from a template, with further labels.
func newPod(owner manifests.Key, template *corev1.PodTemplateSpec, name string, more labels.Set) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: owner.Namespace, Labels: labels.Merge(template.Labels, more), Annotations: maps.Clone(template.Annotations),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.Kind.APIVersion(), Kind: string(owner.Kind), Name: owner.Name, Controller: new(true)}},
		},
		Spec: *template.Spec.DeepCopy(),
	}
}

// relabelledAs gives a pod the ":z" and ":Z" of its model, an edit of which is no new revision.
func relabelledAs(model, pod *corev1.Pod) *corev1.Pod {
	options := model.Annotations[relabel.Annotation]
	if pod.Annotations[relabel.Annotation] == options {
		return pod
	}
	pod = pod.DeepCopy()
	if delete(pod.Annotations, relabel.Annotation); options != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, relabel.Annotation, options)
	}
	return pod
}
