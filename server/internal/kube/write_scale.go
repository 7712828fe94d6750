package kube

import (
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podagent/agent"
)

var scaleKind = v1Kind(autoscalingv1.GroupName, "Scale")

func (v *View) getScale(r *request) error {
	found, err := v.find(r.resource, r.namespace, r.name)
	if err != nil {
		return err
	}
	return sendJSON(r.reply, http.StatusOK, scaleOf(found.Value))
}

func (v *View) setScale(r *request) error {
	revise, err := r.revision(scaleKind)
	if err != nil {
		return err
	}
	edited, err := v.edit(r, func(current *agent.Object) (*unstructured.Unstructured, error) {
		if current == nil {
			return nil, apierrors.NewNotFound(r.resource.groupResource(), r.name)
		}
		scale, err := revise(scaleOf(current.Value))
		if err != nil {
			return nil, err
		}
		// Clients leave out a zero, but a misspelt field must not stop every pod.
		spec, isObject := scale.Object["spec"].(map[string]any)
		replicas, given := spec["replicas"]
		if !isObject || !given && len(spec) > 0 {
			return nil, badRequestf("a Scale must have spec.replicas")
		} else if replicas == nil {
			replicas = int64(0)
		}
		encoded, err := encodeObject(current.Value)
		if err != nil {
			return nil, err
		}
		workload, err := parseObject(encoded)
		if err != nil {
			return nil, err
		}
		return workload, unstructured.SetNestedField(workload.Object, replicas, "spec", "replicas")
	})
	if err != nil {
		return err
	}
	return sendJSON(r.reply, http.StatusOK, scaleOf(edited))
}

func scaleOf(workload agent.Resource) *autoscalingv1.Scale {
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{
		Name: workload.GetName(), Namespace: workload.GetNamespace(), UID: workload.GetUID(),
		ResourceVersion: workload.GetResourceVersion(), CreationTimestamp: workload.GetCreationTimestamp(),
	}}
	scale.SetGroupVersionKind(scaleKind)
	var selector *metav1.LabelSelector
	switch w := workload.(type) {
	case *appsv1.Deployment:
		scale.Spec.Replicas, scale.Status.Replicas, selector = *w.Spec.Replicas, w.Status.Replicas, w.Spec.Selector
	case *appsv1.ReplicaSet:
		scale.Spec.Replicas, scale.Status.Replicas, selector = *w.Spec.Replicas, w.Status.Replicas, w.Spec.Selector
	case *appsv1.StatefulSet:
		scale.Spec.Replicas, scale.Status.Replicas, selector = *w.Spec.Replicas, w.Status.Replicas, w.Spec.Selector
	case *corev1.ReplicationController:
		scale.Spec.Replicas, scale.Status.Replicas, selector = *w.Spec.Replicas, w.Status.Replicas, &metav1.LabelSelector{MatchLabels: w.Spec.Selector}
	}
	scale.Status.Selector = metav1.FormatLabelSelector(selector)
	return scale
}
