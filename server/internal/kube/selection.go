package kube

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"podagent/agent"
	"podagent/internal/access"
)

// selection is the part of a collection that a request asks for.
type selection struct {
	view     *View
	caller   access.Caller
	resource *resource
	// namespace is empty for all.
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

func (v *View) selection(r *request) (*selection, error) {
	s := &selection{view: v, caller: r.caller, resource: r.resource, namespace: r.namespace}
	var err error
	if s.labels, err = labels.Parse(r.query.Get("labelSelector")); err != nil {
		return nil, badRequestf("cannot parse the label selector: %v", err)
	}
	if !s.labels.Empty() && r.caller.Level != access.Admin {
		return nil, failuref(http.StatusForbidden, "the read token sees no labels, so it cannot select by them: use the admin token")
	}
	if s.fields, err = fields.ParseSelector(r.query.Get("fieldSelector")); err != nil {
		return nil, badRequestf("cannot parse the field selector: %v", err)
	}
	known := fieldsOf(r.resource, nil)
	for _, term := range s.fields.Requirements() {
		if !known.Has(term.Field) {
			return nil, badRequestf("field label not supported: %q; %s can be selected by %s",
				term.Field, r.resource.name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	}
	if r.name != "" {
		s.fields = fields.AndSelectors(s.fields, fields.OneTermEqualSelector("metadata.name", r.name))
	}
	return s, nil
}

// pick returns an object as the caller may see it, or nil if it is nil or not selected.
func (s *selection) pick(object agent.Resource) agent.Resource {
	if object == nil || s.namespace != "" && object.GetNamespace() != s.namespace {
		return nil
	}
	object = s.view.shown(s.caller, object)
	if s.labels.Matches(labels.Set(object.GetLabels())) && (s.fields.Empty() || s.fields.Matches(fieldsOf(s.resource, object))) {
		return object
	}
	return nil
}

// only returns the key of the one object that can be selected, if there is such a key.
func (s *selection) only() (key, bool) {
	name, named := s.fields.RequiresExactMatch("metadata.name")
	return key{s.namespace, name}, named && (s.namespace != "" || s.resource.clusterScoped)
}

// fieldsOf has the fields that Kubernetes can select by. A nil object gives their names.
func fieldsOf(of *resource, object agent.Resource) fields.Set {
	set := fields.Set{}
	switch of {
	case pods:
		pod := as[corev1.Pod](object)
		set = fields.Set{
			"spec.nodeName":            pod.Spec.NodeName,
			"spec.restartPolicy":       string(pod.Spec.RestartPolicy),
			"spec.schedulerName":       pod.Spec.SchedulerName,
			"spec.serviceAccountName":  pod.Spec.ServiceAccountName,
			"spec.hostNetwork":         strconv.FormatBool(pod.Spec.HostNetwork),
			"status.phase":             string(pod.Status.Phase),
			"status.podIP":             pod.Status.PodIP,
			"status.nominatedNodeName": pod.Status.NominatedNodeName,
		}
	case events:
		event := as[corev1.Event](object)
		set = fields.Set{
			"involvedObject.kind":            event.InvolvedObject.Kind,
			"involvedObject.namespace":       event.InvolvedObject.Namespace,
			"involvedObject.name":            event.InvolvedObject.Name,
			"involvedObject.uid":             string(event.InvolvedObject.UID),
			"involvedObject.apiVersion":      event.InvolvedObject.APIVersion,
			"involvedObject.resourceVersion": event.InvolvedObject.ResourceVersion,
			"involvedObject.fieldPath":       event.InvolvedObject.FieldPath,
			"reason":                         event.Reason,
			"reportingComponent":             event.ReportingController,
			"source":                         event.Source.Component,
			"type":                           event.Type,
		}
	case services:
		spec := as[corev1.Service](object).Spec
		set = fields.Set{"spec.clusterIP": spec.ClusterIP, "spec.type": string(spec.Type)}
	case secrets:
		set["type"] = string(as[corev1.Secret](object).Type)
	case namespaces:
		set["status.phase"] = string(as[corev1.Namespace](object).Status.Phase)
	case nodes:
		set["spec.unschedulable"] = strconv.FormatBool(as[corev1.Node](object).Spec.Unschedulable)
	case replicaSets:
		set["status.replicas"] = decimal(as[appsv1.ReplicaSet](object).Status.Replicas)
	case replicationControllers:
		set["status.replicas"] = decimal(as[corev1.ReplicationController](object).Status.Replicas)
	case jobs:
		set["status.successful"] = decimal(as[batchv1.Job](object).Status.Succeeded)
	}
	var id key
	if object != nil {
		id = keyOf(object)
	}
	set["metadata.name"], set["metadata.namespace"] = id.name, id.namespace
	return set
}

// as gives an empty T for nil.
func as[T any](object agent.Resource) *T {
	if object == nil {
		return new(T)
	}
	return any(object).(*T)
}
