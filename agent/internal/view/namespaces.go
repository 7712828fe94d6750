package view

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podagent/agent/internal/store"
)

// namespaces returns the default one and each that holds something, unless they are declared.
func (w *World) namespaces() []Object {
	names := map[string]bool{metav1.NamespaceDefault: true}
	for e := range w.Store.All() {
		names[e.Namespace] = true
	}
	for _, report := range w.Pods {
		names[report.Namespace] = true
	}
	// That of the kinds that have none.
	delete(names, "")
	for e := range w.Store.OfKind(KindNamespace) {
		delete(names, e.Name)
	}
	var all []Object
	for name := range names {
		namespace := activeNamespace(corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}})
		identify(namespace, KindNamespace, store.DerivedUID(string(w.Host.UID), "namespace/"+name), w.Host.Created)
		all = append(all, Object{Value: namespace})
	}
	return all
}

func activeNamespace(namespace corev1.Namespace) *corev1.Namespace {
	namespace.Labels = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
	namespace.Status.Phase = corev1.NamespaceActive
	return &namespace
}
