package registry

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/golang/glog"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/internal/common/safetext"
)

// table holds the decoded values of one prefix.
type table[T any] struct {
	rows map[string]T
	// lent is set once a State holds rows, which must then be copied before a change.
	lent bool
}

// set stores the key's value under id, or removes the row if there is none to be read.
func (t *table[T]) set(id string, kv keyValue, decode func(keyValue) (T, error)) error {
	if t.lent {
		t.rows, t.lent = maps.Clone(t.rows), false
	}
	delete(t.rows, id)
	if !kv.exists() {
		return nil
	}
	value, err := decode(kv)
	if err != nil {
		return err
	}
	if t.rows == nil {
		t.rows = map[string]T{}
	}
	t.rows[id] = value
	return nil
}

func (t *table[T]) lend() map[string]T {
	t.lent = true
	return t.rows
}

// view is the decoded form of some keys, or all. It decodes no machine's list.
type view struct {
	*shared
	revision int64
	// records and statuses are by key, and the rest by id.
	records     table[podRecord]
	statuses    table[*PodReport]
	controllers table[*corev1.ReplicationController]
	// damaged has the controllers that exist and cannot be read.
	damaged   map[string]bool
	released  table[int64]
	services  table[Service]
	endpoints table[Endpoints]
	reports   table[cluster.Machine]
	alive     table[bool]

	// These join the tables above, and are nil after a change of those.
	joinedPods     map[string]Pod
	joinedMachines map[string]Machine
}

func (t *txn) view(kvs []keyValue) *view {
	v := &view{shared: t.shared, revision: t.revision, damaged: map[string]bool{}}
	for _, kv := range kvs {
		v.apply(kv)
	}
	return v
}

// load reads the ranges at one revision.
func (r *Registry) load(ctx context.Context, ranges ...clientv3.Op) (*view, error) {
	return transact(ctx, r, func(t *txn) (*view, error) {
		kvs, err := t.read(ranges...)
		return t.view(kvs), err
	})
}

// apply takes in a key's new value, or its absence.
func (v *view) apply(kv keyValue) {
	in := func(prefix string) bool { return strings.HasPrefix(kv.key, prefix) }
	var err error
	switch _, isPod := machineOfPodKey(kv.key); {
	case isPod:
		v.joinedPods, err = nil, v.records.set(kv.key, kv, decodePod)
	case in(cluster.StatusPrefix):
		v.joinedPods, err = nil, v.statuses.set(kv.key, kv, func(kv keyValue) (*PodReport, error) { return decode[*PodReport](kv, nil) })
	case in(cluster.ControllersPrefix):
		v.joinedPods, err = nil, v.controllers.set(kv.id(), kv, decodeController)
		if delete(v.damaged, kv.id()); err != nil {
			v.damaged[kv.id()] = true
		}
	case in(releasedPrefix):
		v.joinedPods, err = nil, v.released.set(kv.id(), kv, func(kv keyValue) (int64, error) {
			if revision, err := decode[int64](kv, nil); err == nil {
				return revision, nil
			}
			// In doubt, no pod is to be removed.
			return math.MaxInt64, nil
		})
	case in(cluster.ServicesPrefix):
		err = v.services.set(kv.id(), kv, decodeService)
	case in(cluster.EndpointsPrefix):
		err = v.endpoints.set(kv.id(), kv, decodeEndpoints)
	case in(cluster.MachinesPrefix):
		v.joinedMachines, err = nil, v.reports.set(kv.id(), kv, func(kv keyValue) (cluster.Machine, error) { return decode[cluster.Machine](kv, nil) })
	case in(cluster.AlivePrefix):
		v.joinedMachines, err = nil, v.alive.set(kv.id(), kv, func(keyValue) (bool, error) { return true, nil })
	}
	if err == nil {
		return
	}
	if last, _ := v.reported.Swap(kv.key, kv.revision); last != kv.revision {
		glog.Warningf("skipped: %s", safetext.Line(err.Error()))
	}
}

func (v *view) isReleased(record podRecord) bool {
	upTo, found := v.released.rows[record.Controller]
	return found && record.ControllerRevision <= upTo
}

func (v *view) pod(record podRecord) Pod {
	pod := Pod{Object: record.V1, Controller: record.Controller, Unplaced: record.Unplaced}
	if v.isReleased(record) || v.damaged[record.Controller] {
		pod.Controller = ""
	}
	report := v.statuses.rows[cluster.StatusKey(record.V1.Spec.NodeName, record.V1.Name)]
	if report != nil && (report.UID == record.V1.UID || report.UID == "" && report.Refused != "") {
		pod.Report = report
	}
	return pod
}

func (v *view) pods() map[string]Pod {
	if v.joinedPods == nil {
		v.joinedPods = make(map[string]Pod, len(v.records.rows))
		for _, record := range v.records.rows {
			v.joinedPods[record.V1.Name] = v.pod(record)
		}
	}
	return v.joinedPods
}

func (v *view) machines() map[string]Machine {
	if v.joinedMachines == nil {
		v.joinedMachines = make(map[string]Machine, len(v.reports.rows))
		// A machine whose report cannot be read is still alive, and must keep its pods.
		for name := range v.alive.rows {
			v.joinedMachines[name] = Machine{Name: name, Alive: true}
		}
		for name, report := range v.reports.rows {
			v.joinedMachines[name] = Machine{name, v.alive.rows[name], report}
		}
	}
	return v.joinedMachines
}

func (v *view) state() State {
	return State{v.revision, v.pods(), v.controllers.lend(), v.services.lend(), v.endpoints.lend(), v.machines()}
}

// sorted returns the rows that keep accepts, or all if it is nil, by id.
func sorted[T any](rows map[string]T, keep func(T) bool) []T {
	kept := make([]T, 0, len(rows))
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		if keep == nil || keep(rows[id]) {
			kept = append(kept, rows[id])
		}
	}
	return kept
}
