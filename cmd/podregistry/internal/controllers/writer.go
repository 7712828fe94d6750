package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/common/safetext"
	"podagent/registry"
)

const (
	parallelWrites = 16
	// maxBackgroundWrites bounds the explanations, and the removals of orphans, in one pass.
	maxBackgroundWrites   = 128
	firstRetry, lastRetry = 200 * time.Millisecond, 30 * time.Second
	// A controller whose pods keep ending waits this long between replacements.
	firstReplacementDelay, lastReplacementDelay = time.Second, 5 * time.Minute
)

// store is the part of the registry that the loops write to.
type store interface {
	Place(context.Context, []registry.Placement) []error
	Explain(context.Context, registry.Pod, string) error
	CreateReplica(context.Context, *corev1.ReplicationController) (registry.Pod, error)
	DeletePod(context.Context, string, types.UID) error
	UpdateEndpoints(context.Context, registry.Endpoints) error
}

// writer carries out decisions. Each object's writes fail, and back off, on their own.
type writer struct {
	store                 store
	now                   func() time.Time
	retries, replacements keyedBackoff
	refused               []failedPlacement
}

// task is the writes for one object. Its name follows "cannot", and is its key for backing off.
type task struct {
	name string
	do   func() error
}

func newWriter(store store) *writer {
	return &writer{store: store, now: time.Now, retries: newKeyedBackoff(firstRetry, lastRetry), replacements: newKeyedBackoff(firstReplacementDelay, lastReplacementDelay)}
}

// apply returns when every write has, and reports whether any failed.
func (w *writer) apply(ctx context.Context, d decisions) (failed bool) {
	now := w.now()
	w.retries.forget(now)
	w.replacements.forget(now)
	placements := slices.DeleteFunc(d.placements, func(p registry.Placement) bool { return w.retries.holds(placing(p), now) })
	tasks := w.tasks(ctx, d, now)

	var writing sync.WaitGroup
	var placed []error
	if len(placements) > 0 {
		writing.Go(func() { placed = w.store.Place(ctx, placements) })
	}
	results, slots := make([]error, len(tasks)), make(chan struct{}, parallelWrites)
	// Once etcd is away, each remaining write would only wait out its own time.
	starting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	for i, t := range tasks {
		if slots <- struct{}{}; starting.Err() != nil {
			tasks = tasks[:i]
			break
		}
		writing.Go(func() {
			if results[i] = t.do(); errors.Is(results[i], registry.ErrUnavailable) {
				giveUp()
			}
			<-slots
		})
	}
	writing.Wait()
	if ctx.Err() != nil {
		return false
	}

	for i, t := range tasks {
		failed = w.note(t.name, results[i]) || failed
	}
	for i, err := range placed {
		if err != nil && !errors.Is(err, registry.ErrUnavailable) {
			w.refused, failed = append(w.refused, failedPlacement{placements[i], err}), true
		} else {
			failed = w.note(placing(placements[i]), err) || failed
		}
	}
	return failed
}

func placing(p registry.Placement) string { return "place the pod " + p.Pod.Object.Name }

// note backs off from a write that failed. An object that is gone needs no write.
func (w *writer) note(name string, err error) (failed bool) {
	if err == nil || errors.Is(err, registry.ErrNotFound) {
		delete(w.retries.waits, name)
		return false
	}
	// One conflict is only a race with somebody's edit.
	if _, again := w.retries.waits[name]; again || !errors.Is(err, registry.ErrConflict) {
		glog.Warning(safetext.Line(fmt.Sprintf("cannot %s: %v", name, err)))
	}
	w.retries.extend(name, w.now())
	return true
}

// takeRefused returns the placements that the registry has turned down since the last call.
func (w *writer) takeRefused() (refused []failedPlacement) {
	refused, w.refused = w.refused, nil
	return refused
}

// tasks leaves out what is backing off, and puts first what traffic waits for.
func (w *writer) tasks(ctx context.Context, d decisions, now time.Time) (tasks []task) {
	add := func(name string, do func() error) {
		if !w.retries.holds(name, now) {
			tasks = append(tasks, task{name, do})
		}
	}
	remove := func(pod registry.Pod) {
		add("remove the pod "+pod.Object.Name, func() error { return w.store.DeletePod(ctx, pod.Object.Name, pod.Object.UID) })
	}
	for _, endpoints := range d.endpoints {
		add("store the endpoints of "+endpoints.ID, func() error { return w.store.UpdateEndpoints(ctx, endpoints) })
	}
	for _, a := range d.adjustments {
		if a.create > 0 {
			add("create a pod for "+a.controller.Name, func() (err error) {
				for i := 0; i < a.create && err == nil; i++ {
					_, err = w.store.CreateReplica(ctx, a.controller)
				}
				return err
			})
		}
		pods := a.remove
		if len(a.ended) > 0 && !w.replacements.holds(a.controller.Name, now) {
			w.replacements.extend(a.controller.Name, now)
			pods = slices.Concat(pods, a.ended)
		}
		for _, pod := range pods {
			remove(pod)
		}
	}
	for i, limit := 0, len(tasks)+maxBackgroundWrites; i < len(d.orphans) && len(tasks) < limit; i++ {
		remove(d.orphans[i])
	}
	// A pod with no reason at all comes before one whose reason is out of date.
	slices.SortStableFunc(d.explanations, func(a, b explanation) int { return trueFirst(a.pod.Unplaced == "", b.pod.Unplaced == "") })
	for i, limit := 0, len(tasks)+maxBackgroundWrites; i < len(d.explanations) && len(tasks) < limit; i++ {
		e := d.explanations[i]
		add("say why no machine fits the pod "+e.pod.Object.Name, func() error { return w.store.Explain(ctx, e.pod, e.why) })
	}
	return tasks
}
