package registry

import (
	"context"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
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
	return transact(ctx, r, func(t *txn) (*corev1.ReplicationController, error) {
		stored, err := t.get(cluster.ControllersPrefix + controller.Name)
		if err != nil {
			return nil, err
		}
		if !stored.exists() {
			return controller, t.saveController(controller, stored)
		}
		if own, err := decodeController(stored); err == nil && t.maybeCommitted && own.UID == controller.UID {
			return own, nil
		}
		return nil, kindController.exists(controller.Name)
	})
}

// UpdateController replaces a controller. A new template is only for new pods.
func (r *Registry) UpdateController(ctx context.Context, controller *corev1.ReplicationController) (*corev1.ReplicationController, error) {
	if err := checkController(controller); err != nil {
		return nil, err
	}
	return transact(ctx, r, func(t *txn) (*corev1.ReplicationController, error) {
		stored, err := t.existing(kindController, cluster.ControllersPrefix, controller.Name)
		if err != nil {
			return nil, err
		}
		old, err := decodeController(stored)
		if err != nil {
			return nil, err
		}
		edited := controller.DeepCopy()
		if err := kindController.inherit(&edited.ObjectMeta, &old.ObjectMeta); err != nil {
			return nil, err
		}
		return edited, t.saveController(edited, stored)
	})
}

func (t *txn) saveController(controller *corev1.ReplicationController, stored keyValue) error {
	controller.Status = corev1.ReplicationControllerStatus{}
	value, err := encodeController(controller)
	if err != nil {
		return err
	}
	return t.save(kindController, &controller.ResourceVersion, stored, value)
}

// DeleteController leaves its pods as orphans for the replication loop to
// remove, or with keepPods as pods that have no controller.
func (r *Registry) DeleteController(ctx context.Context, id string, keepPods bool) error {
	err := r.remove(ctx, kindController, cluster.ControllersPrefix, id, func(t *txn, stored keyValue) {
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

// pruneReleases drops the releases whose pods are all gone. No new pod falls under an old one.
func (t *txn) pruneReleases() error {
	kvs, err := t.read(under(releasedPrefix), under(cluster.HostsPrefix), under(cluster.PendingPrefix))
	if err != nil {
		return err
	}
	v := t.view(kvs)
	needed := map[string]bool{}
	for _, record := range v.records.rows {
		needed[record.Controller] = needed[record.Controller] || v.isReleased(record)
	}
	for id := range v.released.rows {
		if !needed[id] && len(t.writes) < podsPerTxn {
			t.unchanged(find(kvs, releasedPrefix+id))
			t.delete(releasedPrefix + id)
		}
	}
	return t.commit()
}
