package registry

import (
	"bytes"
	"cmp"
	"context"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/internal/errclass"
)

// releasedPrefix has the last revision of each controller that was deleted with
// its pods kept. The pods that it made up to then have no controller. One key
// thus releases any number of pods in the transaction that deletes it.
const releasedPrefix = cluster.Root + "released/"

// ListControllers returns the controllers that match, by id.
func (r *Registry) ListControllers(ctx context.Context, query Query) ([]*corev1.ReplicationController, error) {
	v, err := r.load(ctx, under(cluster.ControllersPrefix))
	if err != nil {
		return nil, err
	}
	return sorted(v.controllers.rows, func(c *corev1.ReplicationController) bool { return query.matches(c.Labels) }), nil
}

// GetController returns one controller.
func (r *Registry) GetController(ctx context.Context, id string) (*corev1.ReplicationController, error) {
	return fetch(ctx, r, kindController, cluster.ControllersPrefix, id, decodeController)
}

func checkController(controller *corev1.ReplicationController) error {
	if err := kindController.check(controller.Name); err != nil {
		return err
	}
	spec := &controller.Spec
	if spec.Template == nil || spec.Replicas == nil {
		return errclass.Errorf(ErrInvalid, "controller %q needs replicas and a pod template", controller.Name)
	}
	if machine := spec.Template.Spec.NodeName; machine != "" {
		return kindMachine.check(machine)
	}
	return nil
}

// CreateController stores a new controller, which adopts the orphans of an earlier one with its id.
func (r *Registry) CreateController(ctx context.Context, controller *corev1.ReplicationController) (*corev1.ReplicationController, error) {
	if err := checkController(controller); err != nil {
		return nil, err
	}
	controller = controller.DeepCopy()
	stamp(&controller.ObjectMeta)
	err := r.do(ctx, func(t *txn) error {
		stored, err := t.get(cluster.ControllersPrefix + controller.Name)
		if err != nil {
			return err
		}
		if !stored.exists() {
			return t.saveController(controller, stored)
		}
		if own, err := decodeController(stored); err == nil && t.unsure && own.UID == controller.UID {
			controller = own
			return nil
		}
		return kindController.exists(controller.Name)
	})
	if err != nil {
		return nil, err
	}
	return controller, nil
}

// UpdateController replaces a controller. A new template is only for new pods.
func (r *Registry) UpdateController(ctx context.Context, controller *corev1.ReplicationController) (*corev1.ReplicationController, error) {
	if err := checkController(controller); err != nil {
		return nil, err
	}
	var edited *corev1.ReplicationController
	err := r.do(ctx, func(t *txn) error {
		stored, err := t.existing(kindController, cluster.ControllersPrefix, controller.Name)
		if err != nil {
			return err
		}
		old, err := decodeController(stored)
		if err != nil {
			return err
		}
		edited = controller.DeepCopy()
		if err := kindController.inherit(&edited.ObjectMeta, &old.ObjectMeta); err != nil {
			return err
		}
		return t.saveController(edited, stored)
	})
	if err != nil {
		return nil, err
	}
	return edited, nil
}

func (t *txn) saveController(controller *corev1.ReplicationController, stored cell) error {
	controller.Status = corev1.ReplicationControllerStatus{}
	value, err := encodeController(controller)
	if err != nil {
		return err
	}
	return t.save(kindController, &controller.ResourceVersion, stored, value)
}

// save commits value in the place of stored, which must have the given version
// if there is one, and then sets that. The same value is not written again.
func (t *txn) save(k kind, resourceVersion *string, stored cell, value []byte) error {
	same := bytes.Equal(value, stored.value)
	if err := cmp.Or(t.checkVersion(k, *resourceVersion, stored, same), k.checkSize(stored.id(), value)); err != nil {
		return err
	}
	if same {
		*resourceVersion = version(stored.revision)
		return nil
	}
	t.unchanged(stored)
	t.put(stored.key, value)
	if err := t.commit(); err != nil {
		return err
	}
	*resourceVersion = version(t.revision)
	return nil
}

// DeleteController leaves its pods as orphans for the replication loop to
// remove, or with keepPods as pods that have no controller.
func (r *Registry) DeleteController(ctx context.Context, id string, keepPods bool) error {
	err := r.remove(ctx, kindController, cluster.ControllersPrefix, id, func(t *txn, stored cell) {
		if keepPods {
			t.put(releasedPrefix+id, []byte(version(stored.revision)))
		}
	})
	if err == nil && keepPods {
		if err := r.do(ctx, (*txn).pruneReleases); err != nil {
			glog.Warningf("cannot tidy %s, which is left for the next time: %v", releasedPrefix, err)
		}
	}
	return err
}

// remove deletes an object, readable or not, along with what also adds to the transaction.
func (r *Registry) remove(ctx context.Context, k kind, prefix, id string, also func(*txn, cell)) error {
	var tried cell
	return r.do(ctx, func(t *txn) error {
		stored, err := t.existing(k, prefix, id)
		if err != nil {
			return t.unlessDeleted(err)
		}
		if t.unsure && stored.created != tried.created {
			// This is a successor.
			return nil
		}
		tried = stored
		t.unchanged(stored)
		t.delete(stored.key)
		also(t, stored)
		return t.commit()
	})
}

// pruneReleases drops the releases whose pods are all gone. No new pod falls under an old one.
func (t *txn) pruneReleases() error {
	cells, err := t.read(under(releasedPrefix), under(cluster.HostsPrefix), under(cluster.PendingPrefix))
	if err != nil {
		return err
	}
	v := t.view(cells)
	needed := map[string]bool{}
	for _, record := range v.records.rows {
		needed[record.Controller] = needed[record.Controller] || v.isReleased(record)
	}
	for id := range v.released.rows {
		if !needed[id] && len(t.writes) < podsPerTxn {
			t.unchanged(find(cells, releasedPrefix+id))
			t.delete(releasedPrefix + id)
		}
	}
	return t.commit()
}
