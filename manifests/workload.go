package manifests

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/kinds"
)

// Template returns a workload's pod template, and nil for any other object.
func (o Object) Template() *corev1.PodTemplateSpec { return kinds.WorkloadOf(o.Value()).Template }

// PodCount returns what a defaulted object counts for against the limit on pods.
func (o Object) PodCount() int {
	if o.Pod != nil {
		return 1
	}
	return int(kinds.WorkloadOf(o.Value()).Count)
}

// RollbackAfter returns the time that the annotation gives, or 0 without it.
// A workload's own annotation counts before its template's.
func (o Object) RollbackAfter() time.Duration {
	var text string
	if o.Pod != nil {
		text = o.Pod.Annotations[RollbackAfter]
	} else if template := o.Template(); template != nil {
		text = cmp.Or(o.Value().GetAnnotations()[RollbackAfter], template.Annotations[RollbackAfter])
	}
	after, _ := time.ParseDuration(text)
	return max(after, 0)
}
