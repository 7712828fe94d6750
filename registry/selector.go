package registry

import corev1 "k8s.io/api/core/v1"

// SelectedBy reports whether the pod is in the namespace and has all the selector's labels.
func (p Pod) SelectedBy(namespace string, selector map[string]string) bool {
	for key, want := range selector {
		if got, has := p.Object.Labels[key]; !has || got != want {
			return false
		}
	}
	return p.Object.Namespace == namespace
}

// ReplicaOf reports whether the controller counts the pod: it selects it, and no other made it.
func (p Pod) ReplicaOf(controller *corev1.ReplicationController) bool {
	return (p.Controller == "" || p.Controller == controller.Name) && p.SelectedBy(controller.Namespace, controller.Spec.Selector)
}
