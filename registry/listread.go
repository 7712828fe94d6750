package registry

import (
	"bytes"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
)

// openList waits for the machine's lock, and reads its list along with more.
func (t *txn) openList(machine string, more ...clientv3.Op) (*list, []keyValue, error) {
	if err := kindMachine.check(machine); err != nil {
		return nil, nil, err
	}
	l, key := &list{machine: machine, host: t.host(machine)}, cluster.ListKey(machine)
	if err := t.take(l.host.lock); err != nil {
		return nil, nil, err
	}
	kvs, err := t.read(append(more, one(key))...)
	if err != nil {
		return nil, nil, err
	}
	l.stored = find(kvs, key)
	if len(bytes.TrimSpace(l.stored.value)) == 0 {
		return l, kvs, t.relist(l)
	}
	if l.entries, err = l.host.read(l.stored.value); err != nil {
		l.unreadable = errclass.Errorf(ErrConflict, "cannot read the list in %s (%w): mend it with etcdctl, as a JSON array of manifests", key, err)
	}
	return l, kvs, nil
}

// relist fills a list that is missing or blank from the machine's pods. Its
// agent has kept those running, and would take a shorter list for their removal.
func (t *txn) relist(l *list) error {
	stored, err := t.read(under(cluster.PodKey(l.machine, "")))
	if err != nil {
		return err
	}
	for _, kv := range stored {
		var lost entry
		record, err := decodePod(kv)
		if err == nil {
			lost, err = entryOf(record)
		}
		if err != nil {
			l.entries, l.unreadable = nil, errclass.Errorf(ErrConflict, "cannot make the lost list of %s again: %w", l.machine, err)
			return nil
		}
		l.entries = append(l.entries, lost)
	}
	return nil
}
