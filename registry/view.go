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
	"podagent/internal/safetext"
)

// table holds the decoded values of one prefix.
type table[T any] struct {
	rows map[string]T
	// lent is set once a State holds rows, which must then be copied before a change.
	lent bool
}

// set stores the cell's value under id, or removes the row if there is none to be read.
func (t *table[T]) set(id string, c cell, decode func(cell) (T, error)) error {
	if t.lent {
		t.rows, t.lent = maps.Clone(t.rows), false
	}
	delete(t.rows, id)
	if !c.exists() {
		return nil
	}
	value, err := decode(c)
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

func (t *txn) view(cells []cell) *view {
	v := &view{shared: t.shared, revision: t.revision, damaged: map[string]bool{}}
	for _, c := range cells {
		v.apply(c)
	}
	return v
}

// load reads the ranges at one revision.
func (r *Registry) load(ctx context.Context, ranges ...clientv3.Op) (*view, error) {
	var v *view
	err := r.do(ctx, func(t *txn) error {
		cells, err := t.read(ranges...)
		v = t.view(cells)
		return err
	})
	return v, err
}

// apply takes in a key's new value, or its absence.
func (v *view) apply(c cell) {
	in := func(prefix string) bool { return strings.HasPrefix(c.key, prefix) }
	var err error
	switch _, isPod := machineOfPodKey(c.key); {
	case isPod:
		v.joinedPods, err = nil, v.records.set(c.key, c, decodePod)
	case in(cluster.StatusPrefix):
		v.joinedPods, err = nil, v.statuses.set(c.key, c, func(c cell) (*PodReport, error) { return decode[*PodReport](c, nil) })
	case in(cluster.ControllersPrefix):
		v.joinedPods, err = nil, v.controllers.set(c.id(), c, decodeController)
		if delete(v.damaged, c.id()); err != nil {
			v.damaged[c.id()] = true
		}
	case in(releasedPrefix):
		v.joinedPods, err = nil, v.released.set(c.id(), c, func(c cell) (int64, error) {
			if revision, err := decode[int64](c, nil); err == nil {
				return revision, nil
			}
			// In doubt, no pod is to be removed.
			return math.MaxInt64, nil
		})
	case in(cluster.ServicesPrefix):
		err = v.services.set(c.id(), c, decodeService)
	case in(cluster.EndpointsPrefix):
		err = v.endpoints.set(c.id(), c, decodeEndpoints)
	case in(cluster.MachinesPrefix):
		v.joinedMachines, err = nil, v.reports.set(c.id(), c, func(c cell) (cluster.Machine, error) { return decode[cluster.Machine](c, nil) })
	case in(cluster.AlivePrefix):
		v.joinedMachines, err = nil, v.alive.set(c.id(), c, func(cell) (bool, error) { return true, nil })
	}
	if err == nil {
		return
	}
	if last, _ := v.reported.Swap(c.key, c.revision); last != c.revision {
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

// fetch reads the object that is stored under prefix and id.
func fetch[T any](ctx context.Context, r *Registry, k kind, prefix, id string, decode func(cell) (T, error)) (T, error) {
	var value T
	err := r.do(ctx, func(t *txn) error {
		stored, err := t.existing(k, prefix, id)
		if err == nil {
			value, err = decode(stored)
		}
		return err
	})
	return value, err
}

func (t *txn) existing(k kind, prefix, id string) (cell, error) {
	if err := k.check(id); err != nil {
		return cell{}, err
	}
	stored, err := t.get(prefix + id)
	if err == nil && !stored.exists() {
		err = k.notFound(id)
	}
	return stored, err
}
