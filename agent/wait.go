package agent

import (
	"context"
	"slices"
	"time"

	"podagent/agent/internal/backoff"
	"podagent/agent/internal/catalog"
	"podagent/agent/internal/images"
	"podagent/agent/internal/status"
	"podagent/agent/internal/worker"
	"podagent/manifests"
)

// steadyAfter is how long a container must have run before a wait believes
// it. One that exits at once is seen running for a moment.
const steadyAfter = 500 * time.Millisecond

// Wait returns nil once the pods of a write, and those that read its config, are ready, finished or gone. It
// returns those that are not when ctx ends, or when one has failed for good.
func (a *Agent) Wait(ctx context.Context, outcome Outcome) []Unsettled {
	var unsettled []Unsettled
	a.await(ctx, func() (done bool, review time.Time) {
		unsettled = nil
		hopeless := false
		for _, key := range outcome.awaited {
			name, report := key.String(), a.fleet.report(key)
			switch {
			case report == nil || report.Object.DeletionTimestamp != nil:
				unsettled, hopeless = append(unsettled, Unsettled{Pod: name, Reason: "Removed", Message: "the pod was removed meanwhile"}), true
			case report.Unsettled.Reason != "":
				unsettled, hopeless = append(unsettled, unsettledOf(report)), hopeless || report.Final
			default:
				if at := steadyAt(report); !at.IsZero() {
					unsettled = append(unsettled, Unsettled{Pod: name, Reason: worker.ReasonStarting, Message: "a container has only just started"})
					review = backoff.Earliest(review, at)
				}
			}
		}
		for _, key := range outcome.leaving {
			if report := a.fleet.report(key); report != nil && report.Object.DeletionTimestamp != nil {
				unsettled = append(unsettled, unsettledOf(report))
			}
		}
		return hopeless || unsettled == nil, review
	})
	return unsettled
}

// Caveats returns what went other than asked on the way to a write's pods,
// though it did not keep them from running.
func (a *Agent) Caveats(outcome Outcome) []manifests.Problem {
	var caveats []manifests.Problem
	for _, event := range a.events.List() {
		pod := event.InvolvedObject.Namespace + "/" + event.InvolvedObject.Name
		concerned := slices.Contains(outcome.Created, pod) || slices.Contains(outcome.Updated, pod)
		if concerned && event.Reason == images.ReasonFellBack && !event.LastTimestamp.Time.Before(outcome.written) {
			caveats = append(caveats, manifests.Problem{Origin: pod, Message: event.Message})
		}
	}
	return caveats
}

// WaitAdopted returns once the agent has looked at every stored pod, or has
// found that it cannot, or ctx has ended. Until then their status says little.
func (a *Agent) WaitAdopted(ctx context.Context) {
	a.await(ctx, func() (bool, time.Time) {
		starting := func(report *status.Report) bool { return report.Unsettled.Reason == worker.ReasonStarting }
		return a.monitor.checked() && !slices.ContainsFunc(a.fleet.reports(), starting), time.Time{}
	})
}

// WaitStarted returns once every source has been read and each pod has either
// started or met a failure, or ctx has ended. It returns the pods that are
// neither ready nor finished.
func (a *Agent) WaitStarted(ctx context.Context) []Unsettled {
	var unsettled []Unsettled
	a.await(ctx, func() (done bool, review time.Time) {
		a.mu.Lock()
		done = a.catalog.Read() && a.due.IsZero() && a.monitor.checked()
		a.mu.Unlock()
		unsettled = nil
		for _, report := range a.fleet.reports() {
			if report.Unsettled.Reason == "" {
				review = backoff.Earliest(review, steadyAt(report))
				continue
			}
			unsettled, done = append(unsettled, unsettledOf(report)), done && report.Unsettled.Failing && !report.Busy
		}
		return done && review.IsZero(), review
	})
	return unsettled
}

// await calls check after each change, and at the time it asks for, until it
// is done or ctx ends.
func (a *Agent) await(ctx context.Context, check func() (done bool, review time.Time)) {
	for {
		changed := a.fleet.changed.next()
		done, review := check()
		if done {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-backoff.Alarm(review):
		}
	}
}

// steadyAt is when a ready pod can be believed; zero if it can now.
func steadyAt(report *status.Report) time.Time {
	for _, run := range report.Observed.Runs {
		// A start that lies far ahead only means that the clock has jumped.
		if left := steadyAfter - time.Since(run.StartedAt); run.Running() && left > 0 && left <= 2*steadyAfter {
			return time.Now().Add(left)
		}
	}
	return time.Time{}
}

func unsettledOf(report *status.Report) Unsettled {
	return Unsettled{Pod: catalog.KeyOf(report.PodIdentity).String(), Reason: report.Unsettled.Reason, Message: report.Unsettled.Message}
}
