package registry

import (
	"context"
	"sync"
	"time"

	"github.com/golang/glog"
	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
)

const (
	// askEvery is how often Current asks a watch that is behind how far it has got.
	askEvery = 20 * time.Millisecond
	// stallLimit is how long such a watch may say nothing before it is replaced.
	stallLimit  = 2 * time.Second
	relistPause = 100 * time.Millisecond
)

// Mirror keeps the whole registry in memory. While etcd is away it stands still.
type Mirror struct {
	registry *Registry
	stopped  <-chan struct{}

	mutex sync.Mutex
	// view is nil until the first listing.
	view *view
	// watch is nil during a listing.
	watch *watch
	// changed is closed and replaced when the view moves.
	changed chan struct{}
	// rewoundFrom is the revision that it had when etcd was found restored to an earlier one.
	rewoundFrom int64
}

// watch has a stream of its own, so that the next one may reach another member.
type watch struct {
	clientv3.Watcher
	abandon context.CancelFunc
}

// Follow lists and then watches until ctx ends, and lists again after any gap.
func (r *Registry) Follow(ctx context.Context) *Mirror {
	m := &Mirror{registry: r, stopped: ctx.Done(), changed: make(chan struct{})}
	go func() {
		for failing := false; ctx.Err() == nil && r.client.Ctx().Err() == nil; backoff.Sleep(ctx, relistPause) {
			v, err := r.load(ctx, under(cluster.Root))
			if err == nil {
				m.follow(ctx, v)
			} else if !failing && ctx.Err() == nil {
				glog.Warningf("cannot read the registry: %v", err)
			}
			failing = err != nil
		}
	}()
	return m
}

func (m *Mirror) follow(ctx context.Context, v *view) {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	w := &watch{clientv3.NewWatcher(m.registry.client), cancel}
	defer w.Close()
	from := v.revision + 1
	m.update(func() {
		if m.view != nil && m.view.revision > v.revision {
			m.rewoundFrom = m.view.revision
		}
		m.view, m.watch = v, w
	})
	defer m.update(func() { m.watch = nil })
	for reply := range w.Watch(ctx, cluster.Root, clientv3.WithPrefix(), clientv3.WithRev(from)) {
		if reply.Err() != nil {
			return
		}
		// etcd never splits a revision between replies, so no State shows half a transaction.
		m.update(func() {
			for _, event := range reply.Events {
				if event.Type == clientv3.EventTypeDelete {
					v.apply(keyValue{key: string(event.Kv.Key)})
				} else {
					v.apply(keyValueOf(event.Kv))
				}
				v.revision = event.Kv.ModRevision
			}
			if reply.IsProgressNotify() {
				v.revision = max(v.revision, reply.Header.Revision)
			}
		})
	}
}

func (m *Mirror) update(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
}

// position is how far a Mirror has got.
type position struct {
	revision int64
	watch    *watch
	changed  <-chan struct{}
}

// look returns the State if enough accepts its revision. Only then is a State made.
func (m *Mirror) look(enough func(revision int64) bool) (*State, position) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	at := position{watch: m.watch, changed: m.changed}
	if m.view == nil {
		return nil, at
	}
	if at.revision = m.view.revision; enough(at.revision) {
		return new(m.view.state()), at
	}
	return nil, at
}

var errStopped = errclass.Errorf(ErrUnavailable, "the registry is no longer followed (%w)", context.Canceled)

// Next waits for a State with a revision beyond after. Changes that come close
// together arrive as one. Only a restored backup of etcd gives an earlier revision.
func (m *Mirror) Next(ctx context.Context, after int64) (State, error) {
	for {
		state, at := m.look(func(revision int64) bool { return revision > after || revision < after && after <= m.rewoundFrom })
		if state != nil {
			return *state, nil
		}
		select {
		case <-at.changed:
		case <-ctx.Done():
			return State{}, ctx.Err()
		case <-m.stopped:
			return State{}, errStopped
		}
	}
}

// Current returns a State with every write that was acknowledged before the call.
func (m *Mirror) Current(ctx context.Context) (State, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, last := m.look(func(int64) bool { return false })
	head, err := m.registry.load(ctx, one(cluster.FormatKey))
	if err != nil {
		return State{}, err
	}
	// If etcd has gone back, what was seen so far is void.
	before, rewound := last, head.revision < last.revision
	ask := time.NewTicker(askEvery)
	defer ask.Stop()
	for moved := time.Now(); ; {
		state, at := m.look(func(revision int64) bool {
			return revision >= head.revision && (!rewound || m.watch != nil && m.watch != before.watch)
		})
		if state != nil {
			return *state, nil
		}
		if at != last {
			last, moved = at, time.Now()
		}
		select {
		case <-at.changed:
		case <-ask.C:
			if at.watch != nil {
				at.watch.hurry(ctx, rewound || time.Since(moved) > stallLimit)
			}
		case <-ctx.Done():
			return State{}, errclass.Errorf(ErrUnavailable, "cannot catch up with etcd (%w): try again", ctx.Err())
		case <-m.stopped:
			return State{}, errStopped
		}
	}
}

// hurry asks for the revision, which writes outside the registry advance with no event.
func (w *watch) hurry(ctx context.Context, stalled bool) {
	if stalled {
		w.abandon()
		return
	}
	// The stream is found by the context's metadata.
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), askEvery)
	defer cancel()
	// A request that fails is made again, until the watch counts as stalled.
	_ = w.RequestProgress(ctx)
}
