package manifests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/kinds"
	"podagent/internal/parse/document"
	"podagent/manifests/internal/early"
)

// The shapes of 2014, to be written as JSON.
type (
	EarlyPod        = early.PodOut
	EarlyController = early.ControllerOut
	EarlyService    = early.ServiceOut
)

// PodToEarly returns as much of a defaulted pod as 2014 can say.
func PodToEarly(pod *corev1.Pod) EarlyPod { return early.FromPod(pod) }

// ControllerToEarly is PodToEarly for a controller.
func ControllerToEarly(controller *corev1.ReplicationController) EarlyController {
	return early.FromController(controller)
}

// ServiceToEarly is PodToEarly for a Service, of which it shows the first port.
func ServiceToEarly(service *corev1.Service) EarlyService { return early.FromService(service) }

// ListEntry words a defaulted pod for its machine's list: as a ContainerManifest
// if that loses nothing, and else as a v1 Pod. The list's key names the machine.
func ListEntry(pod *corev1.Pod) (json.RawMessage, error) {
	bare := *pod
	bare.TypeMeta = metav1.TypeMeta{Kind: kinds.Pod.Kind, APIVersion: KindPod.APIVersion()}
	bare.Spec.NodeName, bare.ResourceVersion, bare.CreationTimestamp, bare.Status = "", "", metav1.Time{}, corev1.PodStatus{}
	manifest := early.FromPod(&bare).DesiredState.Manifest
	manifest.Labels = pod.Labels
	if back, err := reread(manifest); err == nil && equality.Semantic.DeepEqual(back.Pod, &bare) {
		return json.Marshal(manifest)
	}
	return json.Marshal(&bare)
}

// reread parses the JSON of a shape of 2014.
func reread(shape any) (Object, error) {
	data, err := json.Marshal(shape)
	if err != nil {
		return Object{}, err
	}
	result := Parse(data, Options{Origin: "its form of 2014", AllowPrivileged: true, Cluster: true})
	if len(result.Errors) > 0 {
		return Object{}, errors.New(result.Errors[0].String())
	}
	return result.Objects[0], nil
}

// Restore completes an edit in the shape of 2014 with what that shape cannot
// say of the stored object, which is of the same kind. It fails if the edit
// touches a part that holds such fields. Any other edit is returned as it is.
func Restore(edited, stored Object) (Object, error) {
	if !edited.Early {
		return edited, nil
	}
	shown, err := asShown(stored)
	if err != nil {
		return Object{}, fmt.Errorf("cannot edit %s in the shape of 2014 (%w): send it as v1", stored.Key(), err)
	}
	kept := true
	switch {
	case edited.Pod != nil:
		edited.Pod = edited.Pod.DeepCopy()
		kept = restorePod(&edited.Pod.Spec, shown.Pod.Spec, stored.Pod.Spec)
	case edited.ReplicationController != nil:
		edited.ReplicationController = edited.ReplicationController.DeepCopy()
		edited.ReplicationController.Spec.MinReadySeconds = stored.ReplicationController.Spec.MinReadySeconds
		kept = restorePod(&edited.Template().Spec, shown.Template().Spec, stored.Template().Spec)
	case edited.Service != nil:
		edited.Service = edited.Service.DeepCopy()
		spec, shown, stored := &edited.Service.Spec, shown.Service.Spec, stored.Service.Spec
		shown.Selector, stored.Selector = spec.Selector, spec.Selector
		kept = restore(spec, &shown, &stored)
	}
	if !kept {
		return Object{}, fmt.Errorf("%s has fields that the shape of 2014 cannot hold, and this edit would lose them: get it with ?apiVersion=v1, and send that", stored.Key())
	}
	return edited, nil
}

// asShown is what a client of 2014 sends back if it changes nothing.
func asShown(stored Object) (Object, error) {
	switch {
	case stored.Pod != nil:
		return reread(PodToEarly(stored.Pod))
	case stored.ReplicationController != nil:
		return reread(ControllerToEarly(stored.ReplicationController))
	}
	return reread(ServiceToEarly(stored.Service))
}

func restorePod(edited *corev1.PodSpec, shown, stored corev1.PodSpec) bool {
	shown.NodeName, stored.NodeName = edited.NodeName, edited.NodeName
	return restore(edited, &shown, &stored)
}

func restore[T any](edited, shown, stored *T) (kept bool) {
	if equality.Semantic.DeepEqual(edited, shown) {
		*edited = *stored
		return true
	}
	return equality.Semantic.DeepEqual(shown, stored)
}

// takeClusterFields reads what only the registry gives a meaning to.
func (o *Object) takeClusterFields(root *document.Node) {
	meta := o.Value()
	if o.Early = !hasV1Shape(root); !o.Early {
		meta.SetResourceVersion(textAt(root, "metadata", "resourceVersion"))
		return
	}
	// Clients of 2014 send a zero for no version.
	if version := textAt(root, "resourceVersion"); version != "0" {
		meta.SetResourceVersion(version)
	}
	meta.SetUID(cmp.Or(meta.GetUID(), types.UID(textAt(root, "uid"))))
	if o.Pod != nil {
		o.Pod.Spec.NodeName = cmp.Or(o.Pod.Spec.NodeName, textAt(root, "currentState", "host"))
	}
}

func textAt(root *document.Node, path ...string) string {
	if node := root.At(path...); node != nil && node.Kind == document.Scalar {
		return node.Text
	}
	return ""
}
