package membership

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/agent"
	"podagent/agent/source/etcd"
	"podagent/internal/cluster"
	"podagent/internal/cluster/etcdwatch"
	"podagent/internal/common/backoff"
)

const (
	// pace lets a burst of changes share one write, and repairPace keeps two agents of one name from racing.
	pace, repairPace = 50 * time.Millisecond, time.Second
	// recheckEvery finds what raises no change: a stuck runtime, or a new address.
	recheckEvery = 30 * time.Second
	writeLimit   = 5 * time.Second
	// etcd's defaults allow 128 operations and 1.5 MiB in a transaction.
	batchOps, batchBytes = 100, 512 << 10
)

// reporter keeps the machine's description and its pods' status in etcd, and writes only what differs.
type reporter struct {
	link *etcd.Link
	pods *agent.Agent
	// registered is called once the description is stored.
	registered func()
	// hardware is zero until it has been read, which is too slow to repeat.
	hardware cluster.Resources
	// stored mirrors the machine's keys. written is the revision of the latest change that the reporter made to each.
	stored  map[string][]byte
	written map[string]int64
}

func (r *reporter) machineKey() string { return cluster.MachinesPrefix + r.link.Machine }

func (r *reporter) session(ctx context.Context) error {
	ranges := []etcdwatch.Range{etcdwatch.Key(r.machineKey()), etcdwatch.Prefix(cluster.StatusKey(r.link.Machine, ""))}
	reading, cancel := context.WithTimeout(ctx, writeLimit)
	found, revision, err := etcdwatch.Read(reading, r.link.Client, ranges...)
	cancel()
	if err != nil {
		return err
	}
	r.stored, r.written = map[string][]byte{}, map[string]int64{}
	for key, pair := range found {
		r.stored[key] = pair.Value
	}
	events, stop := etcdwatch.Watch(ctx, r.link.Client, revision, ranges...)
	defer stop()
	for {
		changed := r.pods.Changed()
		if err := r.write(ctx, r.wanted(ctx)); err != nil {
			return err
		}
		if !backoff.Sleep(ctx, pace) || !r.awaitChange(events, changed) {
			return nil
		}
	}
}

// awaitChange returns when there may be something to write.
func (r *reporter) awaitChange(events <-chan []*mvccpb.Event, changed <-chan struct{}) (watching bool) {
	due, repairing := time.After(recheckEvery), false
	for {
		// Events go first, or a busy agent would let them pile up.
		ready := changed
		if len(events) > 0 {
			ready = nil
		}
		select {
		case <-due:
			return true
		case <-ready:
			return true
		case batch, open := <-events:
			if !open {
				return false
			}
			if r.applyEvents(batch) && !repairing {
				due, repairing = time.After(repairPace), true
			}
		}
	}
}

// applyEvents reports whether someone else has changed a key.
func (r *reporter) applyEvents(events []*mvccpb.Event) (foreign bool) {
	for _, event := range events {
		key := string(event.Kv.Key)
		if event.Kv.ModRevision < r.written[key] {
			continue
		}
		foreign = foreign || event.Kv.ModRevision > r.written[key]
		delete(r.written, key)
		if r.stored[key] = event.Kv.Value; event.Type == mvccpb.DELETE {
			delete(r.stored, key)
		}
	}
	return foreign
}

// write makes the stored keys those of wanted. The description sorts first.
func (r *reporter) write(ctx context.Context, wanted map[string][]byte) error {
	var ops []clientv3.Op
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if !bytes.Equal(wanted[key], r.stored[key]) {
			ops = append(ops, clientv3.OpPut(key, string(wanted[key])))
		}
	}
	for key := range r.stored {
		if _, kept := wanted[key]; !kept {
			ops = append(ops, clientv3.OpDelete(key))
		}
	}
	for len(ops) > 0 {
		count := 0
		for size := 0; count < min(len(ops), batchOps) && size < batchBytes; count++ {
			size += len(ops[count].ValueBytes())
		}
		if err := r.commit(ctx, ops[:count]); err != nil {
			return err
		}
		ops = ops[count:]
	}
	r.registered()
	return nil
}

func (r *reporter) commit(ctx context.Context, ops []clientv3.Op) error {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), writeLimit)
	defer cancel()
	reply, err := r.link.Client.Txn(ctx).Then(ops...).Commit()
	if err != nil {
		return err
	}
	for _, op := range ops {
		key := string(op.KeyBytes())
		if r.stored[key], r.written[key] = op.ValueBytes(), reply.Header.Revision; op.IsDelete() {
			delete(r.stored, key)
		}
	}
	return nil
}
