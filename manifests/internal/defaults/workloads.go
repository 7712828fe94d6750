package defaults

import (
	"cmp"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const revisionHistory = 10

// Workload sets the defaults of any kind that has a pod template.
func Workload(workload metav1.Object) {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		w.TypeMeta = groupMetadata(appsv1.GroupName, "Deployment", &w.ObjectMeta)
		deployment(&w.Spec)
	case *appsv1.ReplicaSet:
		w.TypeMeta = groupMetadata(appsv1.GroupName, "ReplicaSet", &w.ObjectMeta)
		fill(&w.Spec.Replicas, 1)
		podSpec(&w.Spec.Template.Spec)
	case *corev1.ReplicationController:
		w.TypeMeta = metadata("ReplicationController", &w.ObjectMeta)
		controller(&w.Spec)
	case *appsv1.DaemonSet:
		w.TypeMeta = groupMetadata(appsv1.GroupName, "DaemonSet", &w.ObjectMeta)
		daemonSet(&w.Spec)
	case *appsv1.StatefulSet:
		w.TypeMeta = groupMetadata(appsv1.GroupName, "StatefulSet", &w.ObjectMeta)
		statefulSet(&w.Spec)
	case *batchv1.Job:
		w.TypeMeta = groupMetadata(batchv1.GroupName, "Job", &w.ObjectMeta)
		job(&w.Spec)
	case *batchv1.CronJob:
		w.TypeMeta = groupMetadata(batchv1.GroupName, "CronJob", &w.ObjectMeta)
		cronJob(&w.Spec)
	}
}

func groupMetadata(group, kind string, meta *metav1.ObjectMeta) metav1.TypeMeta {
	header := metadata(kind, meta)
	header.APIVersion = group + "/" + header.APIVersion
	return header
}

func deployment(spec *appsv1.DeploymentSpec) {
	fill(&spec.Replicas, 1)
	fill(&spec.RevisionHistoryLimit, revisionHistory)
	fill(&spec.ProgressDeadlineSeconds, 600)
	strategy := &spec.Strategy
	if strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDeploymentStrategyType); strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fill(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fill(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		fill(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
	}
	podSpec(&spec.Template.Spec)
}

func controller(spec *corev1.ReplicationControllerSpec) {
	fill(&spec.Replicas, 1)
	fill(&spec.Template, corev1.PodTemplateSpec{})
	if len(spec.Selector) == 0 {
		spec.Selector = maps.Clone(spec.Template.Labels)
	}
	podSpec(&spec.Template.Spec)
}

func daemonSet(spec *appsv1.DaemonSetSpec) {
	fill(&spec.RevisionHistoryLimit, revisionHistory)
	strategy := &spec.UpdateStrategy
	if strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType); strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fill(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fill(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
		fill(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
	podSpec(&spec.Template.Spec)
}

func statefulSet(spec *appsv1.StatefulSetSpec) {
	fill(&spec.Replicas, 1)
	fill(&spec.RevisionHistoryLimit, revisionHistory)
	spec.PodManagementPolicy = cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	if strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateStatefulSetStrategyType); strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType {
		fill(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		fill(&strategy.RollingUpdate.Partition, 0)
	}
	fill(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	retention := spec.PersistentVolumeClaimRetentionPolicy
	retention.WhenDeleted = cmp.Or(retention.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	retention.WhenScaled = cmp.Or(retention.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		Claim(claim)
		// Its claims are in the StatefulSet's namespace.
		claim.Namespace = ""
	}
	podSpec(&spec.Template.Spec)
}

// job leaves completions unset beside a parallelism: the first success then ends the Job.
func job(spec *batchv1.JobSpec) {
	if spec.Parallelism == nil {
		fill(&spec.Completions, 1)
	}
	fill(&spec.Parallelism, 1)
	fill(&spec.BackoffLimit, 6)
	fill(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fill(&spec.Suspend, false)
	podSpec(&spec.Template.Spec)
}

func cronJob(spec *batchv1.CronJobSpec) {
	spec.ConcurrencyPolicy = cmp.Or(spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	fill(&spec.Suspend, false)
	fill(&spec.SuccessfulJobsHistoryLimit, 3)
	fill(&spec.FailedJobsHistoryLimit, 1)
	job(&spec.JobTemplate.Spec)
}
