package registry

import (
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/cluster"
)

// ListPods returns the pods that match, by id, all as of one revision.
func (r *Registry) ListPods(ctx context.Context, query Query) ([]Pod, error) {
	v, err := r.load(ctx, under(cluster.HostsPrefix), under(cluster.PendingPrefix), under(cluster.StatusPrefix),
		under(cluster.ControllersPrefix), under(releasedPrefix))
	if err != nil {
		return nil, err
	}
	return sorted(v.pods(), func(pod Pod) bool { return query.matches(pod.Object.Labels) }), nil
}

// GetPod finds a pod through the index.
func (r *Registry) GetPod(ctx context.Context, id string) (Pod, error) {
	var pod Pod
	err := r.do(ctx, func(t *txn) (err error) {
		pod, err = t.getPod(id)
		return err
	})
	return pod, err
}

func (t *txn) getPod(id string) (Pod, error) {
	index, err := t.existing(kindPod, cluster.IndexPrefix, id)
	if err != nil {
		return Pod{}, err
	}
	cells, err := t.read(podReads(index)...)
	if err != nil {
		return Pod{}, err
	}
	_, record, err := recordIn(cells, index)
	if err != nil {
		return Pod{}, err
	}
	v, err := t.podView(record, cells)
	if err != nil {
		return Pod{}, err
	}
	return v.pod(record), nil
}

// podReads are the keys of the pod that an index entry points to.
func podReads(index cell) []clientv3.Op {
	machine, id := string(index.value), index.id()
	return []clientv3.Op{one(index.key), one(podKey(machine, id)), one(cluster.StatusKey(machine, id))}
}

// podIn picks the pod out of what podReads gave, unless it has moved meanwhile.
func podIn(cells []cell, index cell) (cell, error) {
	if find(cells, index.key).revision != index.revision {
		return cell{}, errRaced
	}
	return find(cells, podKey(string(index.value), index.id())), nil
}

// recordIn is podIn for a pod that must exist and be readable.
func recordIn(cells []cell, index cell) (cell, podRecord, error) {
	stored, err := podIn(cells, index)
	if err != nil {
		return cell{}, podRecord{}, err
	}
	record, err := storedPod(stored)
	return stored, record, err
}

func storedPod(stored cell) (podRecord, error) {
	if !stored.exists() {
		return podRecord{}, kindPod.notFound(stored.id())
	}
	return decodePod(stored)
}

// podView adds to cells what says whether the pod still has its controller.
func (t *txn) podView(record podRecord, cells []cell) (*view, error) {
	if record.Controller != "" {
		more, err := t.read(one(cluster.ControllersPrefix+record.Controller), one(releasedPrefix+record.Controller))
		if err != nil {
			return nil, err
		}
		cells = append(cells, more...)
	}
	return t.view(cells), nil
}

// DeletePod removes a pod with its entry and its status. An empty uid matches any.
func (r *Registry) DeletePod(ctx context.Context, id string, uid types.UID) error {
	return r.do(ctx, func(t *txn) error {
		index, err := t.existing(kindPod, cluster.IndexPrefix, id)
		if err != nil {
			return t.unlessDeleted(err)
		}
		machine := string(index.value)
		l, cells, err := t.openListIfAny(machine, podReads(index)...)
		if err != nil {
			return err
		}
		stored, err := podIn(cells, index)
		if err != nil {
			return err
		}
		has := uidIn(stored)
		if uid != "" && has != "" && has != uid {
			if t.unsure {
				return nil
			}
			return kindPod.otherUID(id, has, uid)
		}
		if l != nil {
			if err := l.remove(id, has); err != nil {
				return err
			}
			l.save(t)
			t.delete(cluster.StatusKey(machine, id))
		}
		t.unchanged(index)
		t.unchanged(stored)
		t.delete(index.key)
		t.delete(stored.key)
		if err = t.commit(); t.unsure && has != "" {
			// The next attempt must spare a successor.
			uid = has
		}
		return err
	})
}

// uidIn is empty for a pod that cannot be read, which can be deleted all the same.
func uidIn(stored cell) types.UID {
	record, err := decodePod(stored)
	if err != nil {
		return ""
	}
	return record.V1.UID
}

// unlessDeleted takes an absence after an unsure commit for that commit's work.
func (t *txn) unlessDeleted(err error) error {
	if t.unsure && errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// openListIfAny is openList, with no list for a pending pod.
func (t *txn) openListIfAny(machine string, more ...clientv3.Op) (*list, []cell, error) {
	if machine != "" {
		return t.openList(machine, more...)
	}
	cells, err := t.read(more...)
	return nil, cells, err
}
