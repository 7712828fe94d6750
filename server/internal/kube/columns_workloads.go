package kube

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
)

func deploymentCells(d *appsv1.Deployment) []string {
	names, images := containersOf(d.Spec.Template)
	return []string{
		d.Name, fraction(d.Status.ReadyReplicas, ptr.Deref(d.Spec.Replicas, 1)), decimal(d.Status.UpdatedReplicas),
		decimal(d.Status.AvailableReplicas), ageOf(d.CreationTimestamp), names, images, metav1.FormatLabelSelector(d.Spec.Selector),
	}
}

func replicaSetCells(s *appsv1.ReplicaSet) []string {
	names, images := containersOf(s.Spec.Template)
	return []string{
		s.Name, decimal(ptr.Deref(s.Spec.Replicas, 1)), decimal(s.Status.Replicas), decimal(s.Status.ReadyReplicas),
		ageOf(s.CreationTimestamp), names, images, metav1.FormatLabelSelector(s.Spec.Selector),
	}
}

func controllerCells(c *corev1.ReplicationController) []string {
	names, images := containersOf(ptr.Deref(c.Spec.Template, corev1.PodTemplateSpec{}))
	return []string{
		c.Name, decimal(ptr.Deref(c.Spec.Replicas, 1)), decimal(c.Status.Replicas), decimal(c.Status.ReadyReplicas),
		ageOf(c.CreationTimestamp), names, images, labels.FormatLabels(c.Spec.Selector),
	}
}

func statefulSetCells(s *appsv1.StatefulSet) []string {
	names, images := containersOf(s.Spec.Template)
	return []string{s.Name, fraction(s.Status.ReadyReplicas, ptr.Deref(s.Spec.Replicas, 1)), ageOf(s.CreationTimestamp), names, images}
}

func daemonSetCells(s *appsv1.DaemonSet) []string {
	names, images := containersOf(s.Spec.Template)
	return []string{
		s.Name, decimal(s.Status.DesiredNumberScheduled), decimal(s.Status.CurrentNumberScheduled), decimal(s.Status.NumberReady),
		decimal(s.Status.UpdatedNumberScheduled), decimal(s.Status.NumberAvailable), labels.FormatLabels(s.Spec.Template.Spec.NodeSelector),
		ageOf(s.CreationTimestamp), names, images, metav1.FormatLabelSelector(s.Spec.Selector),
	}
}

func jobCells(job *batchv1.Job) []string {
	completions := fraction(job.Status.Succeeded, ptr.Deref(job.Spec.Completions, 1))
	if parallelism := ptr.Deref(job.Spec.Parallelism, 1); job.Spec.Completions == nil && parallelism > 1 {
		completions += " of " + decimal(parallelism)
	}
	var took string
	if start := job.Status.StartTime; start != nil {
		end := ptr.Deref(job.Status.CompletionTime, metav1.NewTime(time.Now()))
		took = duration.HumanDuration(end.Sub(start.Time))
	}
	names, images := containersOf(job.Spec.Template)
	return []string{job.Name, jobState(job), completions, took, ageOf(job.CreationTimestamp), names, images, metav1.FormatLabelSelector(job.Spec.Selector)}
}

func jobState(job *batchv1.Job) string {
	for _, state := range []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuspended, batchv1.JobFailureTarget} {
		for _, condition := range job.Status.Conditions {
			if condition.Type == state && condition.Status == corev1.ConditionTrue {
				return string(state)
			}
		}
	}
	return "Running"
}

func cronJobCells(c *batchv1.CronJob) []string {
	suspended, last := "False", noValue
	if ptr.Deref(c.Spec.Suspend, false) {
		suspended = "True"
	}
	if c.Status.LastScheduleTime != nil {
		last = ageOf(*c.Status.LastScheduleTime)
	}
	job := c.Spec.JobTemplate.Spec
	names, images := containersOf(job.Template)
	return []string{
		c.Name, c.Spec.Schedule, cmp.Or(ptr.Deref(c.Spec.TimeZone, ""), noValue), suspended, decimal(len(c.Status.Active)), last,
		ageOf(c.CreationTimestamp), names, images, metav1.FormatLabelSelector(job.Selector),
	}
}

func containersOf(template corev1.PodTemplateSpec) (names, images string) {
	var nameList, imageList []string
	for _, c := range template.Spec.Containers {
		nameList, imageList = append(nameList, c.Name), append(imageList, c.Image)
	}
	return commaList(nameList), commaList(imageList)
}
