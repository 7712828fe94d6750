package registry

import (
	"context"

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
	return transact(ctx, r, func(t *txn) (Pod, error) { return t.getPod(id) })
}

func (t *txn) getPod(id string) (Pod, error) {
	index, err := t.existing(kindPod, cluster.IndexPrefix, id)
	if err != nil {
		return Pod{}, err
	}
	kvs, err := t.read(podReads(index)...)
	if err != nil {
		return Pod{}, err
	}
	_, record, err := recordIn(kvs, index)
	if err != nil {
		return Pod{}, err
	}
	v, err := t.podView(record, kvs)
	if err != nil {
		return Pod{}, err
	}
	return v.pod(record), nil
}

// podReads are the keys of the pod that an index entry points to.
func podReads(index keyValue) []clientv3.Op {
	machine, id := string(index.value), index.id()
	return []clientv3.Op{one(index.key), one(podKey(machine, id)), one(cluster.StatusKey(machine, id))}
}

// podIn picks the pod out of what podReads gave, unless it has moved meanwhile.
func podIn(kvs []keyValue, index keyValue) (keyValue, error) {
	if find(kvs, index.key).revision != index.revision {
		return keyValue{}, errRaced
	}
	return find(kvs, podKey(string(index.value), index.id())), nil
}

// recordIn is podIn for a pod that must exist and be readable.
func recordIn(kvs []keyValue, index keyValue) (keyValue, podRecord, error) {
	stored, err := podIn(kvs, index)
	if err != nil {
		return keyValue{}, podRecord{}, err
	}
	record, err := storedPod(stored)
	return stored, record, err
}

func storedPod(stored keyValue) (podRecord, error) {
	if !stored.exists() {
		return podRecord{}, kindPod.notFound(stored.id())
	}
	return decodePod(stored)
}

// podView adds to kvs what says whether the pod still has its controller.
func (t *txn) podView(record podRecord, kvs []keyValue) (*view, error) {
	if record.Controller != "" {
		more, err := t.read(one(cluster.ControllersPrefix+record.Controller), one(releasedPrefix+record.Controller))
		if err != nil {
			return nil, err
		}
		kvs = append(kvs, more...)
	}
	return t.view(kvs), nil
}

// DeletePod removes a pod with its entry and its status. An empty uid matches any.
func (r *Registry) DeletePod(ctx context.Context, id string, uid types.UID) error {
	return r.do(ctx, func(t *txn) error {
		index, err := t.existing(kindPod, cluster.IndexPrefix, id)
		if err != nil {
			return t.unlessDeleted(err)
		}
		machine := string(index.value)
		l, kvs, err := t.openListIfAny(machine, podReads(index)...)
		if err != nil {
			return err
		}
		stored, err := podIn(kvs, index)
		if err != nil {
			return err
		}
		has := uidIn(stored)
		if uid != "" && has != "" && has != uid {
			if t.maybeCommitted {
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
		if err = t.commit(); t.maybeCommitted && has != "" {
			// The next attempt must spare a successor.
			uid = has
		}
		return err
	})
}

// uidIn is empty for a pod that cannot be read, which can be deleted all the same.
func uidIn(stored keyValue) types.UID {
	record, err := decodePod(stored)
	if err != nil {
		return ""
	}
	return record.V1.UID
}

// openListIfAny is openList, with no list for a pending pod.
func (t *txn) openListIfAny(machine string, more ...clientv3.Op) (*list, []keyValue, error) {
	if machine != "" {
		return t.openList(machine, more...)
	}
	kvs, err := t.read(more...)
	return nil, kvs, err
}
