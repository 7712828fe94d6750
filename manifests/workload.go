package manifests

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/decode"
	"podagent/manifests/internal/defaults"
	"podagent/manifests/internal/report"
	"podagent/manifests/internal/validate"
)

// Template returns a workload's pod template, and nil for any other object.
func (o Object) Template() *corev1.PodTemplateSpec {
	switch {
	case o.Deployment != nil:
		return &o.Deployment.Spec.Template
	case o.ReplicaSet != nil:
		return &o.ReplicaSet.Spec.Template
	case o.ReplicationController != nil:
		return o.ReplicationController.Spec.Template
	case o.DaemonSet != nil:
		return &o.DaemonSet.Spec.Template
	case o.StatefulSet != nil:
		return &o.StatefulSet.Spec.Template
	case o.Job != nil:
		return &o.Job.Spec.Template
	case o.CronJob != nil:
		return &o.CronJob.Spec.JobTemplate.Spec.Template
	}
	return nil
}

// PodCount returns what a defaulted object counts for against the limit on pods.
func (o Object) PodCount() int {
	switch {
	case o.Pod != nil, o.DaemonSet != nil:
		return 1
	case o.Deployment != nil:
		return int(*o.Deployment.Spec.Replicas)
	case o.ReplicaSet != nil:
		return int(*o.ReplicaSet.Spec.Replicas)
	case o.ReplicationController != nil:
		return int(*o.ReplicationController.Spec.Replicas)
	case o.StatefulSet != nil:
		return int(*o.StatefulSet.Spec.Replicas)
	case o.Job != nil:
		return jobPods(&o.Job.Spec)
	case o.CronJob != nil:
		return jobPods(&o.CronJob.Spec.JobTemplate.Spec)
	}
	return 0
}

func jobPods(spec *batchv1.JobSpec) int {
	return int(min(*spec.Parallelism, *cmp.Or(spec.Completions, spec.Parallelism)))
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

func decodeWorkload(scope *report.Scope, kind string) Object {
	switch kind {
	case kindDeployment:
		return Object{Deployment: decode.Object[appsv1.Deployment](scope)}
	case kindReplicaSet:
		return Object{ReplicaSet: decode.Object[appsv1.ReplicaSet](scope)}
	case kindDaemonSet:
		return Object{DaemonSet: decode.Object[appsv1.DaemonSet](scope)}
	case kindStatefulSet:
		return Object{StatefulSet: decode.Object[appsv1.StatefulSet](scope)}
	case kindJob:
		return Object{Job: decode.Object[batchv1.Job](scope)}
	case kindCronJob:
		return Object{CronJob: decode.Object[batchv1.CronJob](scope)}
	}
	return Object{ReplicationController: decode.Object[corev1.ReplicationController](scope)}
}

func (p *parser) addWorkload(scope *report.Scope, object Object) {
	if scope.Stopped() {
		return
	}
	defaults.Workload(object.Value())
	template, count := report.At("spec", "template"), report.At("spec", "replicas")
	switch {
	case object.CronJob != nil:
		template, count = report.At("spec", "jobTemplate", "spec", "template"), report.At("spec", "jobTemplate", "spec", "parallelism")
	case object.Job != nil:
		count = report.At("spec", "parallelism")
	case object.DaemonSet != nil:
		count = report.At("kind")
	}
	if p.exceeds(object.PodCount()) {
		scope.Errorf(count, "%s", p.tooMany())
	}
	spec := &object.Template().Spec
	tokenVolumes := blankTokenVolumes(scope.Part(template), spec)
	validate.Workload(object.Value(), validate.Pods{
		Template: object.Template(), Path: template, Count: object.PodCount(), Permits: p.permits(),
	}, scope)
	dropVolumes(spec, tokenVolumes)
	if set := object.StatefulSet; set != nil {
		dropClaimedVolumes(&set.Spec)
	}
	p.declare(scope, object)
}

// dropClaimedVolumes removes the volumes that a claim template replaces.
func dropClaimedVolumes(spec *appsv1.StatefulSetSpec) {
	claimed := map[string]bool{}
	for i := range spec.VolumeClaimTemplates {
		claimed[spec.VolumeClaimTemplates[i].Name] = true
	}
	spec.Template.Spec.Volumes = without(spec.Template.Spec.Volumes, func(volume corev1.Volume) bool { return claimed[volume.Name] })
}
