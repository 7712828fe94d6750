package registry

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
)

const (
	// podsPerTxn keeps within etcd's 128 operations, at three for each pod.
	podsPerTxn = 40
	// machinesAtOnce lets etcd share one fsync among several transactions.
	machinesAtOnce = 16
	maxExplanation = 1024
)

// placing is a Placement and where its result goes.
type placing struct {
	Pod
	result *error
}

// Place moves pending pods to their machines, and returns a result for each.
// A pod that has changed since it was read is a conflict.
func (r *Registry) Place(ctx context.Context, placements []Placement) []error {
	results := make([]error, len(placements))
	byMachine, seen := map[string][]placing{}, map[string]bool{}
	for i, p := range placements {
		id := p.Pod.Object.Name
		if results[i] = cmp.Or(kindPod.check(id), kindMachine.check(p.Machine)); results[i] == nil && seen[id] {
			results[i] = errclass.Errorf(ErrConflict, "cannot place pod %q twice", id)
		}
		if results[i] == nil {
			seen[id], byMachine[p.Machine] = true, append(byMachine[p.Machine], placing{p.Pod, &results[i]})
		}
	}
	// Once etcd has let one call wait in vain, the rest do not.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var group sync.WaitGroup
	slots := make(chan struct{}, machinesAtOnce)
	for machine, pods := range byMachine {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			if err := r.placeOn(ctx, machine, pods); errors.Is(err, ErrUnavailable) {
				giveUp()
			}
		})
	}
	group.Wait()
	return results
}

// placeOn returns the error that kept it from trying every pod, if there was one.
func (r *Registry) placeOn(ctx context.Context, machine string, pods []placing) error {
	for len(pods) > 0 {
		chunk := pods[:min(len(pods), podsPerTxn)]
		err := r.do(ctx, func(t *txn) error {
			done, err := t.placeChunk(machine, chunk)
			if err == nil {
				pods = pods[done:]
			}
			return err
		})
		if err != nil {
			for _, p := range pods {
				*p.result = err
			}
			return err
		}
	}
	return nil
}

// placeChunk settles as many of the first pods as one request holds.
func (t *txn) placeChunk(machine string, pods []placing) (done int, err error) {
	reads := factoryReads(machine)
	for _, p := range pods {
		reads = append(reads, one(cluster.IndexPrefix+p.Object.Name), one(podKey("", p.Object.Name)), one(podKey(machine, p.Object.Name)))
	}
	l, kvs, err := t.openList(machine, reads...)
	if err != nil {
		return 0, err
	}
	f, room := t.view(kvs).factory(machine), maxObject
	for ; done < len(pods); done++ {
		p := pods[done]
		if t.maybeCommitted && uidIn(find(kvs, podKey(machine, p.Object.Name))) == p.Object.UID {
			*p.result = nil
			continue
		}
		stored, record, err := pendingIn(kvs, p.Pod)
		if *p.result = err; err != nil {
			continue
		}
		record.V1.Spec.NodeName = machine
		value, added, err := f.build(record)
		if *p.result = err; err != nil {
			continue
		}
		// Its keys count too, and may be long.
		size := len(value) + 4*len(podKey(machine, added.id))
		if size > room && len(t.writes) > 0 {
			break
		}
		if *p.result = l.set(added, false); *p.result == nil {
			room -= size
			t.unchanged(stored)
			t.place(added.id, machine, value)
		}
	}
	if len(t.writes) == 0 {
		return done, nil
	}
	l.save(t)
	return done, t.commit()
}

// place moves a pod's key from among the pending.
func (t *txn) place(id, machine string, value []byte) {
	t.delete(podKey("", id))
	t.put(podKey(machine, id), value)
	t.put(cluster.IndexPrefix+id, []byte(machine))
}

// pendingIn finds a pod that is still pending, and as it was read.
func pendingIn(kvs []keyValue, pod Pod) (keyValue, podRecord, error) {
	id := pod.Object.Name
	stored := find(kvs, podKey("", id))
	if !find(kvs, cluster.IndexPrefix+id).exists() {
		return keyValue{}, podRecord{}, kindPod.notFound(id)
	}
	if version(stored.revision) != pod.Object.ResourceVersion {
		return keyValue{}, podRecord{}, kindPod.changed(id)
	}
	record, err := storedPod(stored)
	return stored, record, err
}

// Explain stores why a pending pod, as it was read, has no machine.
func (r *Registry) Explain(ctx context.Context, pod Pod, why string) error {
	id := pod.Object.Name
	if err := kindPod.check(id); err != nil {
		return err
	}
	why = strings.ToValidUTF8(why[:min(len(why), maxExplanation)], "")
	return r.do(ctx, func(t *txn) error {
		kvs, err := t.read(one(cluster.IndexPrefix+id), one(podKey("", id)))
		if err != nil {
			return err
		}
		if now, err := decodePod(find(kvs, podKey("", id))); err == nil && now.V1.UID == pod.Object.UID && now.Unplaced == why {
			return nil
		}
		stored, record, err := pendingIn(kvs, pod)
		if err != nil {
			return err
		}
		record.Unplaced = why
		value, err := record.encode()
		if err != nil {
			return err
		}
		t.unchanged(stored)
		t.put(stored.key, value)
		return t.commit()
	})
}
