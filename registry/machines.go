package registry

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
)

// ListMachines returns the machines whose agents have reported, by name.
func (r *Registry) ListMachines(ctx context.Context) ([]Machine, error) {
	v, err := r.load(ctx, under(cluster.MachinesPrefix), under(cluster.AlivePrefix))
	if err != nil {
		return nil, err
	}
	return sorted(v.machines(), nil), nil
}

// GetMachine returns one machine.
func (r *Registry) GetMachine(ctx context.Context, name string) (Machine, error) {
	if err := kindMachine.check(name); err != nil {
		return Machine{}, err
	}
	v, err := r.load(ctx, one(cluster.MachinesPrefix+name), one(cluster.AlivePrefix+name))
	if err != nil {
		return Machine{}, err
	}
	machine, found := v.machines()[name]
	if !found {
		return Machine{}, kindMachine.notFound(name)
	}
	return machine, nil
}

// DeleteMachine forgets a machine that is not alive, and deletes its pods. Many
// pods take several transactions, and the machine goes with the last. Its list
// stays, so that an agent that returns drops the pods.
func (r *Registry) DeleteMachine(ctx context.Context, name string) (err error) {
	defer r.hosts.Delete(name)
	for begun, more := false, true; more; begun = true {
		more, err = transact(ctx, r, func(t *txn) (bool, error) { return t.shrinkMachine(name, begun) })
	}
	return err
}

func (t *txn) shrinkMachine(name string, begun bool) (more bool, err error) {
	l, kvs, err := t.openList(name, one(cluster.MachinesPrefix+name), one(cluster.AlivePrefix+name),
		clientv3.OpGet(cluster.PodKey(name, ""), clientv3.WithPrefix(), clientv3.WithLimit(podsPerTxn)))
	if err != nil {
		return false, err
	}
	report, alive := find(kvs, cluster.MachinesPrefix+name), find(kvs, cluster.AlivePrefix+name)
	pods := slices.DeleteFunc(kvs, func(kv keyValue) bool {
		_, isPod := machineOfPodKey(kv.key)
		return !isPod
	})
	if alive.exists() {
		return false, errclass.Errorf(ErrConflict, "cannot delete machine %q while it is alive: stop its agent, and wait %v for its lease to end", name, cluster.LeaseTTL)
	}
	if !report.exists() && len(pods) == 0 && !begun {
		return false, t.unlessDeleted(kindMachine.notFound(name))
	}
	t.unchanged(alive)
	for _, pod := range pods {
		if err := l.remove(pod.id(), uidIn(pod)); err != nil {
			return false, err
		}
		t.unchanged(pod)
		t.delete(pod.key)
		t.delete(cluster.IndexPrefix + pod.id())
	}
	l.save(t)
	if more = len(pods) == podsPerTxn; !more {
		t.delete(report.key)
		t.delete(cluster.StatusKey(name, ""), clientv3.WithPrefix())
	}
	return more, t.commit()
}
