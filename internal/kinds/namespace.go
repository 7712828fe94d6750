package kinds

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

// Namespace is stored for its labels. One that holds something exists without being declared.
var Namespace = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Namespace"),
	Plural:           "namespaces",
	ShortNames:       []string{"ns"},
	ClusterScoped:    true,
	Columns:          "Name,Status,Age",
	Rules:            validate.Rules{"NamespaceSpec": {validate.Unused("finalizers")}},
}, funcs[*corev1.Namespace]{
	setDefaults: defaultNamespace,
	check:       checkNamespace,
	cells:       namespaceCells,
	parts:       func(n *corev1.Namespace) []string { return numbered("label", len(n.Labels)) },
	fields:      func(n *corev1.Namespace) fields.Set { return fields.Set{"status.phase": string(n.Status.Phase)} },
})

// defaultNamespace takes out the label that every namespace has.
func defaultNamespace(namespace *corev1.Namespace) {
	if delete(namespace.Labels, corev1.LabelMetadataName); len(namespace.Labels) == 0 {
		namespace.Labels = nil
	}
}

func checkNamespace(namespace *corev1.Namespace, v *validate.Validator) {
	const podSecurity = "pod-security.kubernetes.io/enforce"
	v.CheckName(report.At("metadata", "name"), namespace.Name, validate.DNSLabel)
	v.Metadata(namespace)
	if level := namespace.Labels[podSecurity]; level != "" && level != "privileged" {
		v.Warnf(report.At("metadata", "labels", podSecurity), "is only a label here: pods are not checked against it")
	}
	v.Support(namespace)
	namespace.Spec.Finalizers = nil
}

func namespaceCells(n *corev1.Namespace) []string {
	return []string{n.Name, string(n.Status.Phase), ageOf(n.CreationTimestamp)}
}
