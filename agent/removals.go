package agent

import (
	"context"

	"podagent/agent/internal/catalog"
	"podagent/internal/errclass"
	"podagent/manifests"
)

// Removal deletes objects of one kind, all or none.
type Removal struct {
	Kind manifests.Kind
	// Select is asked about every object of the kind, and is bound as Edit.Change is.
	Select func(Object) (bool, error)
	DryRun bool
	// GraceSeconds, if set, replaces a pod's grace period. Later removals can only shorten it.
	GraceSeconds *int64
}

// Removed holds the selected objects as they are while they stop, or else as they last were.
type Removed struct {
	Objects  []Object
	Warnings []manifests.Problem
}

// Remove deletes posted objects, and pods of any workload, which replaces them.
// An error of Select is returned as it is.
func (a *Agent) Remove(_ context.Context, removal Removal) (Removed, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	world := a.snapshot()
	var (
		removed Removed
		keys    []catalog.Key
	)
	for _, object := range a.objects(world, removal.Kind).Items {
		selected, err := removal.Select(object)
		if err != nil {
			return Removed{}, err
		} else if !selected {
			continue
		}
		key := catalog.Key{Kind: removal.Kind, Namespace: object.Value.GetNamespace(), Name: object.Value.GetName()}
		switch record, declared := world.Records[key]; {
		case !declared && key.Kind != manifests.KindPod:
			return Removed{}, errclass.Errorf(ErrHeld, "%s belongs to %s, and goes when that no longer needs it", key, ownerOf(object))
		case record.Holder != "" && record.Owner == catalog.Key{}:
			return Removed{}, errclass.Errorf(ErrHeld, "%s is declared by %s: remove it there", key, record.Holder)
		}
		removed.Objects, keys = append(removed.Objects, object), append(keys, key)
	}
	if len(keys) == 0 {
		return removed, nil
	}
	outcome, err := a.writeLocked(removal.DryRun, func() (*catalog.Write, error) {
		write, err := a.catalog.Delete(keys, false)
		if err == nil && removal.GraceSeconds != nil {
			for _, object := range removed.Objects {
				write.SetGrace(object.Value.GetUID(), *removal.GraceSeconds)
			}
		}
		return write, err
	})
	if err != nil {
		return Removed{}, err
	}
	// That a workload replaces its pods is no news to a user of Kubernetes.
	for _, key := range keys {
		if world.Records[key].Owner == (catalog.Key{}) {
			removed.Warnings = outcome.Warnings
		}
	}
	for _, now := range a.objects(a.snapshot(), removal.Kind).Items {
		for i, before := range removed.Objects {
			if now.Value.GetUID() == before.Value.GetUID() {
				removed.Objects[i] = now
			}
		}
	}
	return removed, nil
}
