package kinds

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
)

var Namespace = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Namespace"),
	Plural:           "namespaces",
	ShortNames:       []string{"ns"},
	ClusterScoped:    true,
	Derived:          true,
	Columns:          "Name,Status,Age",
}, funcs[*corev1.Namespace]{
	cells:  namespaceCells,
	fields: func(n *corev1.Namespace) fields.Set { return fields.Set{"status.phase": string(n.Status.Phase)} },
})

func namespaceCells(n *corev1.Namespace) []string {
	return []string{n.Name, string(n.Status.Phase), ageOf(n.CreationTimestamp)}
}
