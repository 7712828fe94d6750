package probe

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/reason"
	"podagent/internal/common/backoff"
)

const (
	postStartTimeout = 10 * time.Minute
	hookRetry        = 2 * time.Second
	// promptAnswer is how long a runtime that is well takes at most to inspect a container.
	promptAnswer = time.Second
	// exitLag is how long a runtime may take to notice an exit.
	exitLag = 500 * time.Millisecond
)

// Watch follows one run of a container: first its postStart hook, then its probes.
type Watch struct {
	target  *Target
	spec    *corev1.Container
	events  events.Subject
	changed func()

	mu      sync.Mutex
	health  plan.Health
	verdict plan.Cause
}

// NewWatch returns a watch that goes on from health, and calls changed whenever it has news.
func NewWatch(target *Target, spec *corev1.Container, health plan.Health, subject events.Subject, changed func()) *Watch {
	w := &Watch{target: target, spec: spec, events: subject, changed: changed, health: health}
	w.skipAbsent(&w.health)
	return w
}

// skipAbsent passes the stages for which the container declares nothing.
func (w *Watch) skipAbsent(health *plan.Health) {
	health.Hooked = health.Hooked || w.spec.Lifecycle == nil || w.spec.Lifecycle.PostStart == nil
	health.Started = health.Started || (health.Hooked && w.spec.StartupProbe == nil)
	health.Ready = health.Ready || (health.Started && w.spec.ReadinessProbe == nil)
}

// State returns how the run is doing, and a cause once it should be stopped.
func (w *Watch) State() (plan.Health, plan.Cause) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health, w.verdict
}

func (w *Watch) update(change func(*plan.Health)) {
	w.mu.Lock()
	before := w.health
	change(&w.health)
	w.skipAbsent(&w.health)
	if w.health.Ready != before.Ready {
		w.health.TurnedAt = time.Now().UTC().Round(0)
	}
	same := w.health == before
	w.mu.Unlock()
	if !same {
		w.changed()
	}
}

// Run returns when ctx ends or there is nothing more to learn.
func (w *Watch) Run(ctx context.Context, startedAt time.Time) {
	// From here on, only the monotonic clock counts.
	startedAt = time.Now().Add(-max(time.Since(startedAt), 0))
	if health, _ := w.State(); !health.Hooked {
		if !w.runPostStart(ctx) {
			w.requestStop(ctx, plan.CauseHookFailed)
			return
		}
		w.update(func(health *plan.Health) { health.Hooked = true })
	}
	if health, _ := w.State(); !health.Started {
		if !w.awaitStartup(ctx, startedAt) {
			w.requestStop(ctx, plan.CauseStartupFailed)
			return
		}
		w.update(func(health *plan.Health) { health.Started = true })
	}
	var readiness sync.WaitGroup
	defer readiness.Wait()
	if w.spec.ReadinessProbe != nil {
		readiness.Go(func() { w.followReadiness(ctx, startedAt) })
	}
	if w.spec.LivenessProbe != nil {
		w.awaitDeath(ctx, startedAt)
		w.requestStop(ctx, plan.CauseUnhealthy)
	}
}

// runPostStart reports whether the container may go on.
func (w *Watch) runPostStart(ctx context.Context) bool {
	bounded, cancel := context.WithTimeout(ctx, postStartTimeout)
	defer cancel()
	for {
		switch err := w.target.RunHook(bounded, w.spec.Lifecycle.PostStart, w.spec); {
		case err == nil:
			return true
		case ctx.Err() != nil:
			return false
		case !errors.Is(err, errInconclusive):
			w.events.Warningf(reason.PostStartHookFailed, "postStart hook failed: %v", err)
			return false
		default:
			w.events.Warningf(reason.HookSkipped, "cannot run the postStart hook: %v", err)
		}
		if !backoff.Sleep(bounded, hookRetry) {
			return ctx.Err() == nil
		}
	}
}

// requestStop asks for the run to be stopped. Hooks and probes also fail when a
// container has just ended by itself, and that one is judged by its exit code.
func (w *Watch) requestStop(ctx context.Context, cause plan.Cause) {
	for backoff.Sleep(ctx, exitLag) {
		current, err := w.target.Runtime.ContainerStatus(ctx, w.target.ID)
		if err != nil && !errors.Is(err, container.ErrNotFound) {
			continue
		}
		if current.State == container.StateRunning {
			w.mu.Lock()
			w.verdict = cause
			w.mu.Unlock()
			w.changed()
		}
		return
	}
}
