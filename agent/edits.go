package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/view"
	"podagent/internal/errclass"
	"podagent/manifests"
)

// Edit creates or changes one object, as Objects shows it.
type Edit struct {
	Key    manifests.Key
	DryRun bool
	// Change gets nil if there is no such object. No other write comes between
	// it and the store, so it must be quick and must not call the agent.
	Change func(current *Object) (*unstructured.Unstructured, error)
}

// Edited is an object as an edit left it, or would.
type Edited struct {
	Object
	Warnings []manifests.Problem
}

// Edit validates and stores as Post does. What the agent filled in, and is
// written back, is no change. An error of Change is returned as it is.
func (a *Agent) Edit(ctx context.Context, edit Edit) (Edited, error) {
	edited, err := a.edit(edit)
	if err != nil || edit.DryRun || edit.Key.Kind != manifests.KindService {
		return edited, err
	}
	// Clients expect a new Service to have its address. It is stored even if that takes too long.
	if a.services.Await(ctx) == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		if now := a.find(a.snapshotFor(edit.Key), edit.Key); now != nil && now.Value.GetUID() == edited.Value.GetUID() {
			edited.Object = *now
		}
	}
	return edited, nil
}

func (a *Agent) edit(edit Edit) (Edited, error) {
	a.parsing.Lock()
	defer a.parsing.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	world := a.snapshotFor(edit.Key)
	current := a.find(world, edit.Key)
	written, err := edit.Change(current)
	if err != nil {
		return Edited{}, err
	}
	if current != nil {
		if err := editable(world, edit.Key, *current); err != nil {
			return Edited{}, err
		}
	}
	world.Unfill(written, world.Records[edit.Key])
	posted, err := a.parseOne(edit.Key, written)
	if err != nil {
		return Edited{}, err
	}

	applied, _, _ := unstructured.NestedString(written.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	write, err := a.catalog.Put(posted, applied)
	if err != nil {
		// Trying again cannot help with these: immutable data, a UID that is taken, too many pods.
		return Edited{}, &InvalidError{Errors: []manifests.Problem{{Origin: postOrigin, Message: err.Error()}}, Warnings: posted.Warnings}
	}
	if edit.DryRun {
		shown := world.Show(write.Record(edit.Key))
		if current != nil {
			shown.Value.SetResourceVersion(current.Value.GetResourceVersion())
		}
		return Edited{Object: Object{Value: shown.Value}, Warnings: posted.Warnings}, nil
	}
	if _, err := a.writeLocked(false, func() (*catalog.Write, error) { return write, nil }); err != nil {
		return Edited{}, err
	}
	stored := a.find(a.snapshotFor(edit.Key), edit.Key)
	if stored == nil {
		return Edited{}, errclass.Errorf(ErrConflict, "%s was removed as soon as it was stored", edit.Key)
	}
	return Edited{Object: *stored, Warnings: posted.Warnings}, nil
}

func (a *Agent) parseOne(key manifests.Key, written *unstructured.Unstructured) (manifests.Result, error) {
	body, err := json.Marshal(written.Object)
	if err != nil {
		return manifests.Result{}, fmt.Errorf("cannot encode %s: %w", key, err)
	}
	posted := manifests.Parse(body, manifests.Options{Origin: postOrigin, AllowPrivileged: a.config.AllowPrivileged, MaxPods: a.config.MaxPods})
	if len(posted.Errors) == 0 && (len(posted.Objects) != 1 || posted.Objects[0].Key() != key) {
		posted.Errors = []manifests.Problem{{Origin: postOrigin, Message: fmt.Sprintf("must declare %s and nothing else", key)}}
	}
	if len(posted.Errors) > 0 {
		return posted, &InvalidError{Errors: posted.Errors, Warnings: posted.Warnings}
	}
	return posted, nil
}

// find takes the snapshot for key, and needs a.mu.
func (a *Agent) find(world *view.World, key manifests.Key) *Object {
	shown := world.Objects(key.Kind)
	i := slices.IndexFunc(shown, func(o view.Object) bool {
		return o.Value.GetNamespace() == key.Namespace && o.Value.GetName() == key.Name
	})
	switch {
	case i < 0:
		return nil
	case a.versions.Knows(key):
		a.versions.StampOne(key.Kind, shown[i])
	default:
		a.versions.Stamp(key.Kind, shown)
	}
	return &Object{shown[i].Value, shown[i].Holder}
}

func editable(world *view.World, key manifests.Key, current Object) error {
	switch record, declared := world.Records[key]; {
	case current.Value.GetDeletionTimestamp() != nil:
		return errclass.Errorf(ErrConflict, "it is being deleted: wait until it is gone")
	case !declared || record.Owner != catalog.Key{}:
		return errclass.Errorf(ErrHeld, "it belongs to %s: change that", ownerOf(current))
	case current.Holder != "":
		return errclass.Errorf(ErrHeld, "it is declared by %s: edit it there", current.Holder)
	case record.Value() == nil:
		// Only its names and images are shown. Stored, they would replace it with a pod that has nothing else.
		return errclass.Errorf(ErrHeld, "it was found running with no stored declaration, so there is none to change: post its whole manifest to /manifests, or delete it")
	}
	return nil
}

func ownerOf(object Object) string {
	name := "the agent"
	if owner := metav1.GetControllerOfNoCopy(object.Value); owner != nil {
		name = owner.Kind + " " + owner.Name
	}
	if object.Holder != "" {
		name += ", from " + object.Holder
	}
	return name
}
