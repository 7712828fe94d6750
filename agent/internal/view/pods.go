package view

import (
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/status"
	"podagent/manifests"
)

func (w *World) pods() []Object {
	all := make([]Object, len(w.Pods))
	for i, report := range w.Pods {
		if record := w.Records[catalog.KeyOf(report.PodIdentity)]; record.UID == report.UID {
			all[i] = w.Show(record)
			continue
		}
		leaving := new(*report.Object)
		identify(leaving, manifests.KindPod, report.UID, leaving.CreationTimestamp.Time)
		w.setOwner(leaving, report.Owner)
		all[i] = Object{Value: leaving}
	}
	return all
}

// declaredPod has the declared spec even while an earlier one is back, since a patch starts from it.
func (w *World) declaredPod(r catalog.Record) *corev1.Pod {
	pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}}
	if report := w.reportOf(r.UID); report != nil {
		*pod = *report.Object
	}
	if r.Pod != nil {
		source, reported := pod.Annotations[sourceAnnotation]
		pod.ObjectMeta, pod.Spec = r.Pod.ObjectMeta, r.Pod.Spec
		if reported {
			annotate(pod, sourceAnnotation, source)
		}
	}
	pod.Spec.NodeName = w.Host.Name
	w.setOwner(pod, r.Owner)
	return pod
}

func (w *World) reportOf(uid types.UID) *status.Report {
	if w.byUID == nil {
		w.byUID = make(map[types.UID]*status.Report, len(w.Pods))
		for _, report := range w.Pods {
			// A pod may have taken the UID of one that is leaving.
			if w.byUID[report.UID] == nil || report.Object.DeletionTimestamp == nil {
				w.byUID[report.UID] = report
			}
		}
	}
	return w.byUID[uid]
}

func (w *World) setOwner(pod *corev1.Pod, key catalog.Key) {
	switch owner, declared := w.Records[key]; {
	case key == catalog.Key{}:
	case !declared:
		pod.OwnerReferences = nil
	case key.Kind == manifests.KindCronJob:
		run := pod.Labels[batchv1.JobNameLabel]
		pod.OwnerReferences = controlledBy(manifests.KindJob, run, cronRunUID(owner, run))
	default:
		pod.OwnerReferences = controlledBy(key.Kind, key.Name, owner.UID)
	}
}

// boundClaim is bound from the start, since its directory is made when needed.
func boundClaim(declared *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	claim := *declared
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests}
	return &claim
}

// templateClaims returns the claims that StatefulSets give to their present pods.
func (w *World) templateClaims() []Object {
	var all []Object
	for _, pod := range w.Records {
		set := w.Records[pod.Owner]
		if set.StatefulSet == nil {
			continue
		}
		for i := range set.StatefulSet.Spec.VolumeClaimTemplates {
			claim := boundClaim(&set.StatefulSet.Spec.VolumeClaimTemplates[i])
			claim.Namespace, claim.Name = pod.Key.Namespace, strings.Join([]string{claim.Name, pod.Key.Name}, "-")
			if _, declared := w.Records[catalog.ClaimKey(claim.Namespace, claim.Name)]; declared {
				continue
			}
			identify(claim, manifests.KindClaim, catalog.DerivedUID(string(set.UID), claim.Name), set.Created)
			claim.Generation, claim.OwnerReferences = 1, controlledBy(set.Key.Kind, set.Key.Name, set.UID)
			all = append(all, Object{claim, set.Holder})
		}
	}
	return all
}
