// Package view words what the agent knows as the objects that a cluster would
// show, and takes out of a written object what it put in. It does no I/O.
package view

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/services"
	"podagent/agent/internal/status"
	"podagent/manifests"
)

// The kinds that no manifest declares.
const (
	KindNode          manifests.Kind = "Node"
	KindNamespace     manifests.Kind = "Namespace"
	KindEvent         manifests.Kind = "Event"
	KindEndpointSlice manifests.Kind = "EndpointSlice"
)

// Resource is a pointer to a Kubernetes type.
type Resource interface {
	metav1.Object
	runtime.Object
	Marshal() ([]byte, error)
}

// Object is one object as it is shown. Value is its own, but not what that points to.
type Object struct {
	Value  Resource
	Holder string
}

// World is what the agent knows at one moment.
type World struct {
	Host    Host
	Records map[catalog.Key]catalog.Record
	// Pods has no gateways.
	Pods     []*status.Report
	Services []services.Status
	// These are called only for the kind that needs them.
	Events  func() []corev1.Event
	Machine func() Machine

	byUID map[types.UID]*status.Report
}

// Objects returns those of a kind, sorted by namespace and name, without versions.
func (w *World) Objects(kind manifests.Kind) []Object {
	var all []Object
	switch kind {
	case KindNode:
		all = []Object{{Value: w.node()}}
	case KindNamespace:
		all = w.namespaces()
	case KindEvent:
		all = w.events()
	case KindEndpointSlice:
		all = w.endpointSlices()
	case manifests.KindPod:
		all = w.pods()
	case manifests.KindJob:
		all = slices.Concat(w.declared(kind), w.cronRuns())
	case manifests.KindClaim:
		all = slices.Concat(w.declared(kind), w.templateClaims())
	default:
		all = w.declared(kind)
	}
	slices.SortFunc(all, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Value.GetNamespace(), b.Value.GetNamespace()), cmp.Compare(a.Value.GetName(), b.Value.GetName()))
	})
	return all
}

func (w *World) declared(kind manifests.Kind) []Object {
	var all []Object
	for key, record := range w.Records {
		if key.Kind == kind {
			all = append(all, w.Show(record))
		}
	}
	return all
}

// Show words a declared object, which need not be in force.
func (w *World) Show(r catalog.Record) Object {
	var value Resource
	switch r.Key.Kind {
	case manifests.KindPod:
		value = w.declaredPod(r)
	case manifests.KindConfigMap:
		value = new(*r.ConfigMap)
	case manifests.KindSecret:
		value = new(*r.Secret)
	case manifests.KindClaim:
		value = boundClaim(r.Claim)
	case manifests.KindService:
		value = w.service(r)
	case manifests.KindJob:
		value = job(*r.Job, r.Status, r.Created)
	case manifests.KindCronJob:
		value = cronJob(r)
	default:
		value = w.rollout(r)
	}
	identify(value, r.Key.Kind, r.UID, r.Created)
	value.SetGeneration(r.Generation)
	if r.Applied != "" {
		annotate(value, corev1.LastAppliedConfigAnnotation, r.Applied)
	}
	return Object{value, r.Holder}
}

func identify(value Resource, kind manifests.Kind, uid types.UID, created time.Time) {
	version := kind.APIVersion()
	if kind == KindEndpointSlice {
		version = "discovery.k8s.io/v1"
	}
	value.GetObjectKind().SetGroupVersionKind(schema.FromAPIVersionAndKind(version, string(kind)))
	value.SetUID(uid)
	value.SetCreationTimestamp(metav1.NewTime(created))
}

func annotate(value metav1.Object, key, text string) {
	annotations := map[string]string{}
	maps.Copy(annotations, value.GetAnnotations())
	annotations[key] = text
	value.SetAnnotations(annotations)
}

func controlledBy(kind manifests.Kind, name string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: kind.APIVersion(), Kind: string(kind), Name: name, UID: uid, Controller: new(true)}}
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func optionalTime(at time.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return &metav1.Time{Time: at}
}
