package controllers

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/registry"
)

// recorder is a store that changes nothing, and fails the writes that it is told to.
type recorder struct {
	mu     sync.Mutex
	calls  map[string]int
	faults map[string]error
}

func (r *recorder) record(call string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[call]++
	return r.faults[call]
}

func (r *recorder) Place(_ context.Context, placements []registry.Placement) (results []error) {
	for _, p := range placements {
		results = append(results, r.record("place "+p.Pod.Object.Name))
	}
	return results
}

func (r *recorder) Explain(_ context.Context, pod registry.Pod, _ string) error {
	return r.record("explain " + pod.Object.Name)
}

func (r *recorder) CreateReplica(context.Context, *corev1.ReplicationController) (registry.Pod, error) {
	return registry.Pod{}, r.record("create")
}

func (r *recorder) DeletePod(_ context.Context, id string, _ types.UID) error {
	return r.record("delete " + id)
}

func (r *recorder) UpdateEndpoints(context.Context, registry.Endpoints) error {
	return r.record("endpoints")
}

// hammer makes 100 passes over one world in ten virtual seconds, and counts the writes.
func hammer(t *testing.T, w *world, faults map[string]error) map[string]int {
	store, now := &recorder{calls: map[string]int{}, faults: faults}, time.Unix(1e9, 0)
	writer := newWriter(store)
	writer.now = func() time.Time { return now }
	for range 100 {
		writer.apply(t.Context(), decide(w.view))
		now = now.Add(100 * time.Millisecond)
	}
	return store.calls
}

func TestAFailingWriteBacksOffAlone(t *testing.T) {
	w := newWorld()
	w.controller(5)
	w.service(corev1.ServicePort{Port: 80})
	w.pod("p", "")
	calls := hammer(t, w, map[string]error{"create": errors.New("no space"), "place p": registry.ErrUnavailable})
	// At 0, 0.2, 0.6, 1.4, 3 and 6.2 s.
	if calls["create"] != 6 || calls["place p"] != 6 || calls["endpoints"] != 100 {
		t.Errorf("the writes were %v, want 6 of each that fails and 100 of endpoints", calls)
	}
}

func TestPodsThatKeepEndingAreReplacedEverMoreSlowly(t *testing.T) {
	w := newWorld()
	w.controller(1)
	w.pod("p", "a", own, failed)
	// At 0, 1, 3 and 7 s.
	if calls := hammer(t, w, nil); calls["delete p"] != 4 || calls["create"] != 0 {
		t.Errorf("the writes were %v, want 4 deletes", calls)
	}
}

func TestARefusalIsTheMachinesOnlyIfThePodIsUnchanged(t *testing.T) {
	before, after := newWorld(), newWorld()
	for _, w := range []*world{before, after} {
		w.silence("b", "c")
		w.pod("edited", "")
		w.pod("same", "")
	}
	after.Pods["edited"].Object.ResourceVersion = "2"
	writer := newWriter(&recorder{calls: map[string]int{}, faults: map[string]error{"place edited": registry.ErrConflict, "place same": registry.ErrConflict}})
	writer.apply(t.Context(), decide(before.view))

	now := time.Now()
	after.refused.update(writer.takeRefused(), after.Pods, now)
	if got := words(decide(after.view)); !slices.Equal(got, do("edited on a", "same: 0 of 1 machine fit: 1 refused it (a: conflict)")) {
		t.Errorf("after the conflicts: %q", got)
	}
	after.refused.update(writer.takeRefused(), after.Pods, now.Add(2*refusalTTL))
	if got := words(decide(after.view)); !slices.Equal(got, do("edited on a", "same on a")) {
		t.Errorf("long after the conflicts: %q", got)
	}
}
