package registry

import (
	"bytes"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/errclass"
)

// openList waits for the machine's turn, and reads its list along with more.
func (t *txn) openList(machine string, more ...clientv3.Op) (*list, []cell, error) {
	if err := kindMachine.check(machine); err != nil {
		return nil, nil, err
	}
	l, key := &list{machine: machine, host: t.hosts.get(machine)}, cluster.ListKey(machine)
	if err := t.take(l.host.turn); err != nil {
		return nil, nil, err
	}
	cells, err := t.read(append(more, one(key))...)
	if err != nil {
		return nil, nil, err
	}
	l.stored = find(cells, key)
	if len(bytes.TrimSpace(l.stored.value)) == 0 {
		return l, cells, t.relist(l)
	}
	if l.entries, err = l.host.read(l.stored.value); err != nil {
		l.unreadable = errclass.Errorf(ErrConflict, "cannot read the list in %s (%w): mend it with etcdctl, as a JSON array of manifests", key, err)
	}
	return l, cells, nil
}

// relist fills a list that is missing or blank from the machine's pods. Its
// agent has kept those running, and would take a shorter list for their removal.
func (t *txn) relist(l *list) error {
	stored, err := t.read(under(cluster.PodKey(l.machine, "")))
	if err != nil {
		return err
	}
	for _, c := range stored {
		var lost entry
		record, err := decodePod(c)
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
