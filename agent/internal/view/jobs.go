package view

import (
	"cmp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/workloads"
	"podagent/manifests"
)

// job gives a Job the selector by which clients find its pods.
func job(shown batchv1.Job, s workloads.Status, created time.Time) *batchv1.Job {
	shown.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobNameLabel: shown.Name}}
	if s.BatchStatus == nil {
		return &shown
	}
	shown.Status = batchv1.JobStatus{
		Active: int32(s.Active), Succeeded: int32(s.Succeeded), Failed: int32(s.Failed), Ready: new(int32(s.Ready)), StartTime: optionalTime(s.StartTime),
	}
	var met []batchv1.JobConditionType
	switch s.Phase {
	case workloads.Complete:
		met, shown.Status.CompletionTime = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}, optionalTime(s.CompletionTime)
	case workloads.Failed:
		met = []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	case workloads.Suspended:
		met = []batchv1.JobConditionType{batchv1.JobSuspended}
	}
	since := metav1.NewTime(cmp.Or(s.CompletionTime, s.StartTime, created))
	for _, kind := range met {
		shown.Status.Conditions = append(shown.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: s.Reason, Message: s.Message, LastProbeTime: since, LastTransitionTime: since,
		})
	}
	return &shown
}

func cronJob(r catalog.Record) *batchv1.CronJob {
	shown := *r.CronJob
	if r.Status.BatchStatus == nil {
		return &shown
	}
	shown.Status = batchv1.CronJobStatus{LastScheduleTime: optionalTime(r.Status.LastScheduleTime), LastSuccessfulTime: optionalTime(r.Status.LastSuccessfulTime)}
	for _, run := range r.Status.Jobs {
		if run.Phase != workloads.Complete && run.Phase != workloads.Failed {
			shown.Status.Active = append(shown.Status.Active, corev1.ObjectReference{
				APIVersion: manifests.KindJob.APIVersion(), Kind: string(manifests.KindJob), Namespace: shown.Namespace, Name: run.Name, UID: cronRunUID(r, run.Name),
			})
		}
	}
	return &shown
}

func cronRunUID(cron catalog.Record, name string) types.UID {
	return catalog.DerivedUID(string(cron.UID), name)
}

// cronRuns returns the jobs that CronJobs keep. Their spec is the declared
// one, since a run that has ended keeps none.
func (w *World) cronRuns() []Object {
	var all []Object
	for _, cron := range w.Records {
		if cron.CronJob == nil || cron.Status.BatchStatus == nil {
			continue
		}
		spec := cron.CronJob.Spec.JobTemplate.Spec
		for _, run := range cron.Status.Jobs {
			if _, taken := w.Records[catalog.Key{Kind: manifests.KindJob, Namespace: cron.Key.Namespace, Name: run.Name}]; taken {
				continue
			}
			meta := metav1.ObjectMeta{
				Namespace: cron.Key.Namespace, Name: run.Name, Labels: spec.Template.Labels, Generation: 1,
				OwnerReferences: controlledBy(cron.Key.Kind, cron.Key.Name, cron.UID),
			}
			created := cmp.Or(run.StartTime, cron.Status.LastScheduleTime)
			shown := job(batchv1.Job{ObjectMeta: meta, Spec: spec}, run.Status, created)
			identify(shown, manifests.KindJob, cronRunUID(cron, run.Name), created)
			all = append(all, Object{shown, cron.Holder})
		}
	}
	return all
}
