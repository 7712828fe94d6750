// Package worker keeps one pod as it is declared: it observes, asks the
// planner, and carries out the answer. Slow work runs beside the loop, so that
// a pull or a graceful stop never delays the restart of another container.
package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/claims"
	"podagent/agent/internal/events"
	"podagent/agent/internal/images"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/ports"
	"podagent/agent/internal/services"
	"podagent/agent/internal/status"
	"podagent/agent/internal/timing"
	"podagent/internal/backoff"
)

// Shared is what all workers of an agent use.
type Shared struct {
	Runtime         container.Runtime
	Cache           *container.Cache
	Images          *images.Resolver
	Ports           *ports.Checker
	Claims          *claims.Store
	Services        *services.Manager
	Events          *events.Recorder
	Timing          *timing.Recorder
	Queues          Queues
	Policy          plan.Policy
	RootDir         string
	AllowPrivileged bool
	// Host describes the machine. While it gives an error, workers do nothing.
	Host func() (status.Host, error)
	// Reported is called after each new report, and Vacated when a pod has
	// given up its ports. Neither may block.
	Reported, Vacated func()
}

// Worker looks after one pod from its declaration to its removal.
type Worker struct {
	shared *Shared
	wake   chan struct{}
	// firstSeen is zero once the pod has started. Only Run uses it.
	firstSeen time.Time
	// retry asks for failed steps to be tried again without their back-off.
	retry   atomic.Bool
	vacated atomic.Bool
	looked  atomic.Bool
	report  atomic.Pointer[status.Report]
	images  atomic.Pointer[[]string]

	askedGrace askedGrace

	mu        sync.Mutex
	declared  podspec.Declaration
	removedAt time.Time
	facts     status.Facts
}

// ReasonStarting is given for a pod that its worker has not looked at yet.
const ReasonStarting = "Starting"

// New returns a worker that reports on its pod at once, and acts once it runs.
func New(shared *Shared, declared podspec.Declaration) *Worker {
	w := &Worker{shared: shared, wake: make(chan struct{}, 1), firstSeen: time.Now(), declared: declared}
	w.Hold(status.Trouble{Reason: ReasonStarting, Message: "the agent is looking at the pod"})
	return w
}

// Hold says why a worker that does not run yet is kept waiting.
func (w *Worker) Hold(why status.Trouble) {
	host, _ := w.shared.Host()
	w.publish(status.Facts{Host: host, Blind: why})
}

// Declare replaces the declaration. Of several in a row, only the last counts.
func (w *Worker) Declare(declared podspec.Declaration) {
	w.change(func() bool {
		changed := w.declared != declared
		w.declared = declared
		return changed
	})
}

// Remove makes the worker stop and delete its pod. graceSeconds, unless nil,
// replaces the pod's grace period, also in a stop that is under way.
func (w *Worker) Remove(graceSeconds *int64) {
	if graceSeconds != nil {
		w.askedGrace.set(podspec.Seconds(*graceSeconds))
	}
	w.change(func() bool {
		if !w.removedAt.IsZero() {
			return false
		}
		w.removedAt = time.Now()
		return true
	})
}

// change reports at once, so that a read which follows a write sees it.
func (w *Worker) change(apply func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if apply() {
		w.rebuildReport()
		w.Wake()
	}
}

// Wake makes the worker look at its pod again.
func (w *Worker) Wake() { raise(w.wake) }

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Retry makes a worker whose sandbox failed try again now.
func (w *Worker) Retry() {
	if w.Report().Unsettled.Failing {
		w.retry.Store(true)
		w.Wake()
	}
}

// Report returns the pod's latest status, which must not be changed.
func (w *Worker) Report() *status.Report { return w.report.Load() }

// Looked reports whether a Report taken after it says what the pod runs, or
// else the worker has tried for so long that nobody should wait for it.
func (w *Worker) Looked() bool { return w.looked.Load() }

func (w *Worker) markLooked() {
	if !w.looked.Swap(true) {
		w.shared.Reported()
	}
}

// Vacated reports whether a pod that is being removed has stopped running.
func (w *Worker) Vacated() bool { return w.vacated.Load() }

// Run works until ctx ends, which leaves the pod as it is, or until the pod is
// removed, which it reports as true.
func (w *Worker) Run(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	declared, _ := w.wanted()
	loop := newLoop(w, declared)
	defer loop.tasks.Wait()
	defer cancel()
	for {
		began := time.Now()
		review, gone := loop.sync(ctx)
		w.shared.Timing.Syncs.Since(began)
		w.timeStart()
		if gone {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-w.wake:
		case <-backoff.Alarm(review):
		}
	}
}

func (w *Worker) wanted() (declared podspec.Declaration, removed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.declared, !w.removedAt.IsZero()
}

func (w *Worker) publish(facts status.Facts) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.facts = facts
	w.rebuildReport()
}

func (w *Worker) rebuildReport() {
	w.report.Store(status.Build(w.declared, w.removedAt, w.facts))
	w.shared.Reported()
}
