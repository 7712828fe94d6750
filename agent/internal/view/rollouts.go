package view

import (
	"cmp"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/workloads"
	"podagent/manifests"
)

// rollout words a workload of lasting pods. Its generation is always observed,
// since the controllers take a step within each write.
func (w *World) rollout(r catalog.Record) Resource {
	s := r.Status
	live, ready, available := int32(s.Rollout.Live), int32(s.Ready), int32(s.Rollout.Available)
	switch r.Key.Kind {
	case manifests.KindDeployment:
		return w.deployment(r)
	case manifests.KindStatefulSet:
		return w.statefulSet(r)
	case manifests.KindReplicaSet:
		set := *r.ReplicaSet
		set.Status = appsv1.ReplicaSetStatus{
			ObservedGeneration: r.Generation, Replicas: live, FullyLabeledReplicas: live, ReadyReplicas: ready, AvailableReplicas: available,
		}
		return &set
	case manifests.KindReplicationController:
		controller := *r.ReplicationController
		controller.Status = corev1.ReplicationControllerStatus{
			ObservedGeneration: r.Generation, Replicas: live, FullyLabeledReplicas: live, ReadyReplicas: ready, AvailableReplicas: available,
		}
		return &controller
	}
	// A DaemonSet counts machines, and this one is updated once no old pod is left.
	set := *r.DaemonSet
	set.Status = appsv1.DaemonSetStatus{
		ObservedGeneration: r.Generation, DesiredNumberScheduled: 1, CurrentNumberScheduled: min(live, 1),
		NumberReady: min(ready, 1), NumberAvailable: min(available, 1), NumberUnavailable: 1 - min(available, 1),
	}
	if s.Updated == s.Rollout.Live {
		set.Status.UpdatedNumberScheduled = min(live, 1)
	}
	return &set
}

func (w *World) deployment(r catalog.Record) *appsv1.Deployment {
	deployment, s := *r.Deployment, r.Status
	annotate(&deployment, revisionAnnotation, strconv.Itoa(max(s.Rollout.Number, 1)))

	enough := s.Rollout.Available >= r.PodCount()
	if deployment.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
		// With a host port all may be down for an update, which is not being available.
		enough = s.Rollout.Available >= max(r.PodCount()-s.Rollout.Unavailable, min(r.PodCount(), 1))
	}
	available := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: conditionStatus(enough), Reason: "MinimumReplicasUnavailable",
		Message: fmt.Sprintf("%d of %d pods are available", s.Rollout.Available, r.PodCount()),
	}
	if enough {
		available.Reason = "MinimumReplicasAvailable"
	}
	// The reasons are those that clients look for.
	progressing := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated", Message: s.Message}
	switch s.Phase {
	case workloads.Available:
		progressing.Reason, progressing.Message = "NewReplicaSetAvailable", "revision "+s.Rollout.Revision+" is rolled out"
	case workloads.Suspended:
		progressing.Status, progressing.Reason = corev1.ConditionUnknown, "DeploymentPaused"
	case workloads.Failed, workloads.RolledBack:
		progressing.Status, progressing.Reason = corev1.ConditionFalse, "ProgressDeadlineExceeded"
	}
	since := w.lastTurn(r)
	available.LastUpdateTime, available.LastTransitionTime, progressing.LastUpdateTime, progressing.LastTransitionTime = since, since, since, since

	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: r.Generation, Replicas: int32(s.Rollout.Live), UpdatedReplicas: int32(s.Updated), ReadyReplicas: int32(s.Ready),
		AvailableReplicas: int32(s.Rollout.Available), UnavailableReplicas: int32(max(r.PodCount()-s.Rollout.Available, 0)),
		Conditions: []appsv1.DeploymentCondition{available, progressing},
	}
	return &deployment
}

// lastTurn is when one of a workload's pods last came, or became ready or
// unready. Unlike the time of a look, it is the same after a restart of the agent.
func (w *World) lastTurn(r catalog.Record) metav1.Time {
	last := metav1.NewTime(r.Created)
	for _, report := range w.Pods {
		if report.Owner != r.Key {
			continue
		}
		for _, condition := range report.Object.Status.Conditions {
			if condition.Type == corev1.PodReady && last.Before(&condition.LastTransitionTime) {
				last = condition.LastTransitionTime
			}
		}
	}
	return last
}

func (w *World) statefulSet(r catalog.Record) *appsv1.StatefulSet {
	set, s := *r.StatefulSet, r.Status
	revisions, earlier := map[string]int32{}, ""
	for _, pod := range w.Records {
		if pod.Owner != r.Key || pod.Pod == nil {
			continue
		}
		revision := pod.Pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		if revisions[revision]++; revision != s.Rollout.Revision {
			earlier = max(earlier, revision)
		}
	}
	current := cmp.Or(earlier, s.Rollout.Revision)
	set.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: r.Generation, Replicas: int32(s.Rollout.Live), ReadyReplicas: int32(s.Ready), AvailableReplicas: int32(s.Rollout.Available),
		CurrentRevision: current, CurrentReplicas: revisions[current], UpdateRevision: s.Rollout.Revision, UpdatedReplicas: int32(s.Updated),
	}
	return &set
}
