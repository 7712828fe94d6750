package kinds

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"podagent/internal/kinds/defaults"
	"podagent/internal/kinds/validate"
)

var ReplicationController = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ReplicationController"),
	Plural:           "replicationcontrollers",
	ShortNames:       []string{"rc"},
	Columns:          "Name,Desired,Current,Ready,Age," + templateColumns,
	Rules: validate.Rules{
		"ReplicationControllerSpec": {validate.Works("replicas selector template minReadySeconds")},
	},
}, funcs[*corev1.ReplicationController]{
	setDefaults: defaultController,
	check:       checkController,
	cells:       controllerCells,
	workload: func(c *corev1.ReplicationController) Workload {
		return replicated(c.Spec.Template, c.Spec.Replicas, false)
	},
	fields: func(c *corev1.ReplicationController) fields.Set {
		return fields.Set{"status.replicas": decimal(c.Status.Replicas)}
	},
	scale: func(c *corev1.ReplicationController) Scale {
		return Scale{*c.Spec.Replicas, c.Status.Replicas, &metav1.LabelSelector{MatchLabels: c.Spec.Selector}}
	},
})

func defaultController(c *corev1.ReplicationController) {
	spec := &c.Spec
	defaults.Fill(&spec.Replicas, 1)
	defaults.Fill(&spec.Template, corev1.PodTemplateSpec{})
	if len(spec.Selector) == 0 {
		spec.Selector = maps.Clone(spec.Template.Labels)
	}
}

func checkController(c *corev1.ReplicationController, v *validate.Validator) {
	w := v.Workload(c.Spec.Template, templatePath)
	w.LongRunning(c.Spec.MinReadySeconds, c.Spec.Replicas)
	w.PlainSelector(c.Spec.Selector)
	w.Finish(c, *c.Spec.Replicas)
}

func controllerCells(c *corev1.ReplicationController) []string {
	names, images := containersOf(ptr.Deref(c.Spec.Template, corev1.PodTemplateSpec{}))
	return []string{
		c.Name, decimal(ptr.Deref(c.Spec.Replicas, 1)), decimal(c.Status.Replicas), decimal(c.Status.ReadyReplicas),
		ageOf(c.CreationTimestamp), names, images, labels.FormatLabels(c.Spec.Selector),
	}
}
