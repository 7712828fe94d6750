package workloads

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/agent/internal/podspec"
	"podagent/manifests"
)

// policy is how an object wants its pods replaced, whatever its kind.
type policy struct {
	kind               manifests.Kind
	replicas           int
	surge, unavailable int
	// recreate forbids pods of two revisions at once.
	recreate bool
	// onDelete replaces a pod only once a user has deleted it.
	onDelete bool
	paused   bool
	minReady time.Duration
	// These are zero for never.
	deadline, rollbackAfter time.Duration
}

func policyOf(object manifests.Object) policy {
	p := policy{kind: object.Key().Kind, replicas: 1, rollbackAfter: object.RollbackAfter()}
	surge, unavailable := intstr.FromString("25%"), intstr.FromString("25%")
	var minReady int32
	switch p.kind {
	case manifests.KindDeployment:
		spec := &object.Deployment.Spec
		p.replicas, minReady, p.paused = int(*spec.Replicas), spec.MinReadySeconds, spec.Paused
		p.recreate = spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
		p.deadline = podspec.Seconds(int64(*spec.ProgressDeadlineSeconds))
		if rolling := spec.Strategy.RollingUpdate; rolling != nil {
			surge, unavailable = *rolling.MaxSurge, *rolling.MaxUnavailable
		}
	case manifests.KindReplicaSet:
		p.replicas, minReady = int(*object.ReplicaSet.Spec.Replicas), object.ReplicaSet.Spec.MinReadySeconds
	case manifests.KindReplicationController:
		p.replicas, minReady = int(*object.ReplicationController.Spec.Replicas), object.ReplicationController.Spec.MinReadySeconds
	case manifests.KindDaemonSet:
		minReady = object.DaemonSet.Spec.MinReadySeconds
		strategy := object.DaemonSet.Spec.UpdateStrategy
		if p.onDelete = strategy.Type == appsv1.OnDeleteDaemonSetStrategyType; !p.onDelete {
			surge, unavailable = *strategy.RollingUpdate.MaxSurge, *strategy.RollingUpdate.MaxUnavailable
		}
	case manifests.KindStatefulSet:
		spec := &object.StatefulSet.Spec
		p.replicas, minReady = int(*spec.Replicas), spec.MinReadySeconds
		p.onDelete = spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	default:
		return p
	}
	p.minReady = podspec.Seconds(int64(minReady))

	// Validation has refused what these could not read.
	p.surge, _ = intstr.GetScaledValueFromIntOrPercent(&surge, p.replicas, true)
	p.unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&unavailable, p.replicas, false)
	p.surge = min(p.surge, p.replicas)
	if p.recreate || len(podspec.HostPorts(&corev1.Pod{Spec: object.Template().Spec})) > 0 {
		p.recreate, p.surge, p.unavailable = true, 0, p.replicas
	}
	if p.surge == 0 {
		p.unavailable = max(p.unavailable, 1)
	}
	if !p.recreate || p.kind != manifests.KindDeployment {
		// Validation has warned that the annotation has no effect here.
		p.rollbackAfter = 0
	}
	return p
}

// revisionLabel is the label that holds a pod's revision.
func (p policy) revisionLabel() string {
	if p.kind == manifests.KindDaemonSet || p.kind == manifests.KindStatefulSet {
		return appsv1.ControllerRevisionHashLabelKey
	}
	return appsv1.DefaultDeploymentUniqueLabelKey
}
