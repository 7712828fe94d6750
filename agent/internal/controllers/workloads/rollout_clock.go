package workloads

import (
	"slices"
	"time"

	"podagent/agent/internal/reason"
)

const (
	// A container that crashes at once is seen ready for a moment, so readiness
	// is believed only once it has lasted.
	proofOfReadiness  = time.Second
	proofAfterRestart = 5 * time.Second
	// A step that comes this long after the review it asked for shows that the
	// agent was not running, or that the clock jumped.
	lostTime = 5 * time.Second
	// lap is how often a running stopwatch is stored, and so the most that a restart takes off it.
	lap = 10 * time.Second
)

// stopwatch counts only the time in which the pods were watched. Zero is not started.
type stopwatch struct {
	// Spent is what had been counted at Read.
	Spent time.Duration `json:"spent,omitempty"`
	// Read is zero while it is paused.
	Read time.Time `json:"read,omitzero"`
}

func (w *stopwatch) pause() { w.Read = time.Time{} }

// start is when it would have started, had it never been paused.
func (w *stopwatch) start() time.Time { return w.Read.Add(-w.Spent) }

// run brings it up to now, and returns when it must be run again.
func (w *stopwatch) run(now time.Time, period time.Duration) (next time.Time) {
	stride := func() time.Duration {
		if left := period - w.Spent; left > 0 {
			return min(left, lap)
		}
		return lap
	}
	switch passed := now.Sub(w.Read); {
	case w.Read.IsZero() || passed < 0 || passed > stride()+lostTime:
		w.Read = now
	case passed >= stride():
		w.Spent, w.Read = w.Spent+passed, now
	}
	return w.Read.Add(stride())
}

func (r *rollout) available(pod *Replica) bool { return r.readyFrom(pod, pod.ReadySince) }

// readyFrom reports whether a pod has been ready for long enough, counted from since.
func (r *rollout) readyFrom(pod *Replica, since time.Time) bool {
	if pod.ReadySince.IsZero() || pod.JustStarted {
		return false
	}
	proof := proofOfReadiness
	if pod.Restarts > r.state.Restarts {
		proof = proofAfterRestart
	}
	at := since.Add(max(proof, r.minReady))
	// A time well ahead is from before the clock was set back, and may not come again for years.
	if !at.After(r.in.Now) || since.Sub(r.in.Now) > lostTime {
		return true
	}
	r.reviewAt(at)
	return false
}

func (r *rollout) countAvailable(pods []*Replica) int { return countFunc(pods, r.available) }

// overdue runs a stopwatch, and reports whether its period is over. A pod that got
// ready within the period is first given the time to prove it.
func (r *rollout) overdue(watch *stopwatch, period time.Duration, pods []*Replica) bool {
	r.reviewAt(watch.run(r.in.Now, period))
	if watch.Spent < period {
		return false
	}
	end := watch.start().Add(period)
	return !slices.ContainsFunc(pods, func(pod *Replica) bool {
		return !pod.ReadySince.IsZero() && !pod.ReadySince.After(end) && !r.available(pod)
	})
}

// trackProgress follows the number of updated, available pods, and fails a rollout that stalls.
func (r *rollout) trackProgress(updated []*Replica, available int) {
	s := &r.state
	if s.Best = min(s.Best, r.replicas); available > s.Best {
		s.Best, s.Stalled, s.Failed = available, stopwatch{}, false
		if available == r.replicas {
			r.normalf(reason.Available, "%d of %[1]d pods are available", available)
		}
	}
	switch {
	case s.Best == r.replicas || r.deadline == 0 || r.paused:
		s.Stalled, s.Failed = stopwatch{}, false
	case !s.Failed && r.overdue(&s.Stalled, r.deadline, updated):
		s.Stalled, s.Failed = stopwatch{}, true
		r.showFailure(r.blocker(updated))
		r.warningf(reason.ProgressDeadlineExceeded, "%s", r.out.Status.Message)
	}
}
