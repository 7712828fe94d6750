package workloads

import (
	"slices"
	"time"
)

const (
	// A container that crashes at once is seen ready for a moment, so readiness
	// is believed only once it has lasted.
	proofOfReadiness  = time.Second
	proofAfterRestart = 5 * time.Second
	// A step that comes this long after the review it asked for shows that the
	// agent was not running, or that the clock jumped.
	lostTime = 15 * time.Second
)

func (r *rollout) reviewAt(at time.Time) {
	if r.out.Review.IsZero() || at.Before(r.out.Review) {
		r.out.Review = at
	}
}

func (r *rollout) available(pod *Replica) bool { return r.readyFrom(pod, pod.ReadySince) }

// readyFrom reports whether a pod has been ready for long enough, counted from since.
func (r *rollout) readyFrom(pod *Replica, since time.Time) bool {
	if pod.ReadySince.IsZero() {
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

func (r *rollout) countAvailable(pods []*Replica) (n int) {
	for _, pod := range pods {
		if r.available(pod) {
			n++
		}
	}
	return n
}

// overdue runs a clock, and reports whether its period is over. A pod that got
// ready within the period is first given the time to prove it.
func (r *rollout) overdue(since *time.Time, period time.Duration, pods []*Replica) bool {
	now := r.in.Now
	latest := since.Add(period).Add(max(proofAfterRestart, r.minReady) + lostTime)
	if since.IsZero() || now.Before(*since) || now.After(latest) {
		*since = now
	}
	end := since.Add(period)
	if now.Before(end) {
		r.reviewAt(end)
		return false
	}
	return !slices.ContainsFunc(pods, func(pod *Replica) bool {
		return !pod.ReadySince.IsZero() && !pod.ReadySince.After(end) && !r.available(pod)
	})
}

// trackProgress follows the number of updated, available pods, and fails a rollout that stalls.
func (r *rollout) trackProgress(updated []*Replica, available int) {
	s := &r.state
	if s.Best = min(s.Best, r.replicas); available > s.Best {
		s.Best, s.Progressed, s.Failed = available, time.Time{}, false
		if available == r.replicas {
			r.event(false, "Available", "%d of %[1]d pods are available", available)
		}
	}
	switch {
	case s.Best == r.replicas || r.deadline == 0 || r.paused:
		s.Progressed, s.Failed = time.Time{}, false
	case !s.Failed && r.overdue(&s.Progressed, r.deadline, updated):
		s.Progressed, s.Failed = time.Time{}, true
		r.showFailure(r.hindrance(updated))
		r.event(true, r.out.Status.Reason, "%s", r.out.Status.Message)
	}
}
