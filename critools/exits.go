package critools

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"

	"podagent/agent/container"
	"podagent/internal/common/backoff"
	"podagent/internal/host/pidwait"
	"podagent/internal/runtimes/execkill"
)

const (
	// The runtime records an exit a little after the process has ended. It is
	// asked with growing pauses, and after some time only by the slow listing.
	firstExitCheck   = 4 * time.Millisecond
	longestExitCheck = 100 * time.Millisecond
	exitPatience     = time.Second
	slowListing      = time.Second
	// lookupsAtOnce keeps the adoption of many pods from taking much memory.
	lookupsAtOnce = 4
)

// exitWatcher tells of exits.
type exitWatcher struct {
	ctx     context.Context
	runtime *Runtime
	deliver func(container.Event)
	lookups chan struct{}

	mu      sync.Mutex
	watched map[subject]bool
	// polled are those of them that no pidfd will tell of.
	polled map[subject]bool
}

func newExitWatcher(ctx context.Context, runtime *Runtime, deliver func(container.Event)) *exitWatcher {
	return &exitWatcher{
		ctx: ctx, runtime: runtime, deliver: deliver,
		lookups: make(chan struct{}, lookupsAtOnce), watched: map[subject]bool{}, polled: map[subject]bool{},
	}
}

// watch delivers one event once the runtime no longer has s as running.
func (w *exitWatcher) watch(s subject) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, inert := w.runtime.processless.Get(s.ID); !inert && !w.watched[s] {
		w.watched[s] = true
		go w.follow(s)
	}
}

func (w *exitWatcher) follow(s subject) {
	more, err := w.detailsOf(s)
	for ; err != nil && !stopped(err); more, err = w.detailsOf(s) {
		if !backoff.Sleep(w.ctx, slowListing) {
			return
		}
	}
	inert := s.isSandbox && more.processless
	if inert {
		// It cannot die by itself, and is not worth a listing every second.
		w.runtime.processless.Put(s.ID, struct{}{})
	}
	if err != nil || inert {
		w.finish(s)
		return
	}
	err = pidwait.Notify(w.ctx, more.PID, execkill.InCgroupOf(s.ID), func() { w.awaitRecord(s) })
	if err != nil && !w.awaitRecord(s) && w.ctx.Err() == nil {
		w.runtime.warnOfPolling.Do(func() {
			glog.Warningf("Cannot watch %.12s for its exit (%v), so the runtime is listed every %v; run the agent in the runtime's PID namespace", s.ID, err, slowListing)
		})
	}
}

func (w *exitWatcher) runs(s subject) error {
	if s.isSandbox {
		return w.runtime.sandboxRuns(w.ctx, s.ID)
	}
	return w.runtime.containerRuns(w.ctx, s.ID)
}

// detailsOf has no PID if the runtime does not tell.
func (w *exitWatcher) detailsOf(s subject) (details, error) {
	w.lookups <- struct{}{}
	defer func() { <-w.lookups }()
	if err := w.runs(s); err != nil {
		return details{}, err
	}
	ask := w.runtime.containerDetails
	if s.isSandbox {
		ask = w.runtime.sandboxDetails
	}
	more, err := ask(w.ctx, s.ID)
	if stopped(err) {
		// Only the state in the runtime's store counts.
		return details{}, nil
	}
	return more, err
}

// awaitRecord reports whether the exit was recorded soon.
func (w *exitWatcher) awaitRecord(s subject) bool {
	began := time.Now()
	for delay := firstExitCheck; time.Since(began) < exitPatience; delay = min(delay*3/2, longestExitCheck) {
		if !backoff.Sleep(w.ctx, delay) {
			return false
		}
		if stopped(w.runs(s)) {
			w.finish(s)
			return true
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.polled[s] = true; len(w.polled) == 1 {
		go w.poll()
	}
	return false
}

func (w *exitWatcher) finish(s subject) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.watched, s)
	w.deliver(s.Event)
}

// poll makes one listing for all that are polled, until none is left.
func (w *exitWatcher) poll() {
	for more := true; more && backoff.Sleep(w.ctx, slowListing); {
		w.mu.Lock()
		ended := maps.Clone(w.polled)
		w.mu.Unlock()
		pods, err := w.runtime.ListPods(w.ctx, "")
		if err != nil {
			continue
		}
		for _, pod := range pods {
			for i, summary := range slices.Concat(pod.Sandboxes, pod.Containers) {
				if summary.State == container.StateRunning {
					delete(ended, subject{container.Event{Pod: pod.UID, ID: summary.ID}, i < len(pod.Sandboxes)})
				}
			}
		}
		w.mu.Lock()
		maps.DeleteFunc(w.polled, func(s subject, _ bool) bool { return ended[s] })
		more = len(w.polled) > 0
		w.mu.Unlock()
		for s := range ended {
			w.finish(s)
		}
	}
}
