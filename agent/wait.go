package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/images"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/services"
	"podagent/agent/internal/status"
	"podagent/agent/internal/worker"
	"podagent/agent/internal/workloads"
	"podagent/internal/backoff"
	"podagent/manifests"
)

// steadyAfter is how long a container must have run before a wait believes
// it. One that exits at once is seen running for a moment.
const steadyAfter = 500 * time.Millisecond

// standing is how far an object is from being as declared. The zero value is settled.
type standing struct {
	status.Trouble
	// final is set when waiting cannot help, and busy while work is under way.
	final, busy bool
	// review is when time alone changes it.
	review time.Time
}

var removedMeanwhile = standing{Trouble: status.Trouble{Reason: "Removed", Message: "it was removed meanwhile", Failing: true}, final: true}

func (s standing) of(key catalog.Key) Unsettled {
	return Unsettled{Object: key.String(), Reason: s.Reason, Message: s.Message}
}

func (a *Agent) standing(key catalog.Key) standing {
	switch key.Kind {
	case manifests.KindPod:
		return podStanding(a.fleet.report(key))
	case manifests.KindService:
		return a.serviceStanding(key)
	default:
		return a.workloadStanding(key)
	}
}

func podStanding(report *status.Report) standing {
	if report == nil || report.Object.DeletionTimestamp != nil {
		return removedMeanwhile
	}
	if report.Unsettled.Reason != "" {
		return standing{Trouble: report.Unsettled, final: report.Final, busy: report.Busy}
	}
	for _, run := range report.Observed.Runs {
		// A start that lies far ahead only means that the clock has jumped.
		if left := steadyAfter - time.Since(run.StartedAt); run.Running() && left > 0 && left <= 2*steadyAfter {
			return standing{Trouble: status.Trouble{Reason: worker.ReasonStarting, Message: "a container has only just started"}, review: time.Now().Add(left)}
		}
	}
	return standing{}
}

func (a *Agent) workloadStanding(key catalog.Key) standing {
	a.mu.Lock()
	current, declared := a.catalog.WorkloadStatus(key)
	a.mu.Unlock()
	trouble := status.Trouble{Reason: cmp.Or(current.Reason, string(current.Phase)), Message: current.Message, Failing: current.Failing}
	switch {
	case !declared:
		return removedMeanwhile
	case current.Phase == workloads.Failed, current.Phase == workloads.RolledBack:
		trouble.Failing = true
		return standing{Trouble: trouble, final: true}
	case current.Phase == workloads.Progressing:
		return standing{Trouble: trouble}
	}
	return standing{}
}

func (a *Agent) serviceStanding(key catalog.Key) standing {
	declared := *a.declaredServices.Load()
	i := slices.IndexFunc(declared, func(service services.Service) bool {
		return service.Object.Namespace == key.Namespace && service.Object.Name == key.Name
	})
	if i < 0 {
		return removedMeanwhile
	}
	if gateway := a.fleet.report(catalog.PodKey(key.Namespace, podspec.GatewayName(key.Name))); gateway != nil && gateway.Unsettled.Reason != "" {
		return standing{Trouble: gateway.Unsettled}
	}
	for _, current := range a.services.Statuses() {
		switch {
		case current.Object != declared[i].Object:
		case current.Settled:
			return standing{}
		case current.Reason != "":
			trouble := status.Trouble{Reason: current.Reason, Message: current.Message, Failing: current.Reason != services.ReasonPending}
			return standing{Trouble: trouble, final: current.Reason == services.ReasonUnsupported}
		}
	}
	return standing{Trouble: status.Trouble{Reason: services.ReasonPending, Message: "its rules are being written"}}
}

// Wait returns nil once what a write declared, and whatever reads its config,
// is ready, finished or gone. It returns what is not when ctx ends, or when
// something has failed for good.
func (a *Agent) Wait(ctx context.Context, outcome Outcome) []Unsettled {
	var unsettled []Unsettled
	a.await(ctx, func() (done bool, review time.Time) {
		unsettled = nil
		for _, key := range outcome.awaited {
			if now := a.standing(key); now.Reason != "" {
				unsettled, done, review = append(unsettled, now.of(key)), done || now.final, backoff.Earliest(review, now.review)
			}
		}
		a.fleet.eachLeaving(func(m *member) {
			report := m.Report()
			if report.Object.DeletionTimestamp != nil && (slices.Contains(outcome.leaving, m.key) || slices.Contains(outcome.leaving, report.Owner)) {
				unsettled = append(unsettled, standing{Trouble: report.Unsettled}.of(cmp.Or(report.Owner, m.key)))
			}
		})
		return done || unsettled == nil, review
	})
	if len(unsettled) == 0 {
		a.awaitRules(ctx)
	}
	return unsettled
}

// awaitRules lets a request that follows a wait find the ready pods, and only
// those, behind their Services.
func (a *Agent) awaitRules(ctx context.Context) {
	if a.services.Await(ctx) != nil {
		return
	}
	a.await(ctx, func() (bool, time.Time) {
		return !slices.ContainsFunc(a.services.Statuses(), func(s Service) bool { return !s.Settled && s.Reason == "" }), time.Time{}
	})
}

// Caveats returns what went other than asked on the way to a write's pods,
// though it did not keep them from running.
func (a *Agent) Caveats(outcome Outcome) []manifests.Problem {
	var caveats []manifests.Problem
	for _, event := range a.events.List() {
		if event.Reason != images.ReasonFellBack || event.LastTimestamp.Time.Before(outcome.written) {
			continue
		}
		key := catalog.PodKey(event.InvolvedObject.Namespace, event.InvolvedObject.Name)
		if report := a.fleet.report(key); report != nil && slices.Contains(outcome.awaited, cmp.Or(report.Owner, key)) || slices.Contains(outcome.awaited, key) {
			caveats = append(caveats, manifests.Problem{Origin: key.String(), Message: event.Message})
		}
	}
	return caveats
}

// WaitAdopted returns once the agent has looked at every stored pod, or has
// found that it cannot, or ctx has ended. Until then their status says little.
func (a *Agent) WaitAdopted(ctx context.Context) {
	a.await(ctx, func() (bool, time.Time) {
		starting := func(report *status.Report) bool {
			return report.Unseen && report.Unsettled.Reason == worker.ReasonStarting
		}
		return a.monitor.checked() && !slices.ContainsFunc(a.fleet.reports(), starting), time.Time{}
	})
}

// WaitStarted returns once every source has been read and each pod, workload
// and Service has either settled or met a failure, or ctx has ended. It returns
// those that have not settled.
func (a *Agent) WaitStarted(ctx context.Context) []Unsettled {
	var unsettled []Unsettled
	a.await(ctx, func() (done bool, review time.Time) {
		a.mu.Lock()
		done = a.catalog.Read() && a.due.IsZero() && a.monitor.checked() && !a.fleet.anyLeaving()
		keys := a.catalog.Running()
		a.mu.Unlock()
		unsettled = nil
		for _, key := range keys {
			if now := a.standing(key); now.Reason != "" {
				unsettled, done, review = append(unsettled, now.of(key)), done && now.Failing && !now.busy, backoff.Earliest(review, now.review)
			}
		}
		return done, review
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
