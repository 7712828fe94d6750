package probe

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/reason"
	"podagent/internal/common/backoff"
)

// The pace of the extra readiness probes of a container that has never been ready.
const (
	firstEagerRetry   = 100 * time.Millisecond
	slowestEagerRetry = 2 * time.Second
)

// poller runs one probe of one run.
type poller struct {
	*Watch
	kind    string
	failing reason.Reason
	probe   *corev1.Probe
	// due is when the next probe is made whose failure counts.
	due                 time.Time
	successes, failures int32
	// err is the outcome of the last probe.
	err error
}

func seconds(n int32) time.Duration { return podspec.Seconds(int64(n)) }

func (w *Watch) newPoller(kind string, failing reason.Reason, probe *corev1.Probe, startedAt time.Time) *poller {
	// A failure at the very start could only mean that nothing listens yet.
	return &poller{Watch: w, kind: kind, failing: failing, probe: probe, due: startedAt.Add(max(seconds(probe.InitialDelaySeconds), time.Second))}
}

func (p *poller) passed() bool { return p.successes >= max(p.probe.SuccessThreshold, 1) }

func (p *poller) failed() bool { return p.failures >= max(p.probe.FailureThreshold, 1) }

// poll makes one probe at the given time, and reports false once ctx has ended.
func (p *poller) poll(ctx context.Context, at time.Time) bool {
	if !backoff.Sleep(ctx, time.Until(at)) {
		return false
	}
	began := time.Now()
	attempt, cancel := context.WithTimeout(ctx, seconds(max(p.probe.TimeoutSeconds, 1)))
	p.err = p.target.check(attempt, p.probe.ProbeHandler, p.spec)
	cancel()
	counts := p.err == nil || !began.Before(p.due)
	switch {
	case ctx.Err() != nil:
		return false
	case !counts:
		return true
	case p.err == nil:
		p.successes, p.failures = min(p.successes+1, max(p.probe.SuccessThreshold, 1)), 0
	case errors.Is(p.err, errInconclusive):
		p.events.Warningf(reason.ProbeSkipped, "cannot run the %s probe: %v", p.kind, p.err)
	default:
		p.successes, p.failures = 0, min(p.failures+1, max(p.probe.FailureThreshold, 1))
		p.events.Warningf(p.failing, "%s probe failed: %v", p.kind, p.err)
	}
	p.due = began.Add(seconds(max(p.probe.PeriodSeconds, 1)))
	return true
}

// explain notes why the container is not ready.
func (p *poller) explain(health *plan.Health) {
	health.Problem, health.Failing = "", p.failed() || errors.Is(p.err, errInconclusive)
	if p.err != nil {
		health.Problem = p.err.Error()
	}
}

// awaitStartup reports whether the startup probe passed before it failed for good.
func (w *Watch) awaitStartup(ctx context.Context, startedAt time.Time) bool {
	p := w.newPoller("startup", reason.StartupProbeFailing, w.spec.StartupProbe, startedAt)
	for !p.passed() && !p.failed() && p.poll(ctx, p.due) {
		w.update(p.explain)
	}
	return p.passed()
}

// awaitDeath returns when the liveness probe reaches its threshold, or ctx ends.
func (w *Watch) awaitDeath(ctx context.Context, startedAt time.Time) {
	p := w.newPoller("liveness", reason.Unhealthy, w.spec.LivenessProbe, startedAt)
	for p.poll(ctx, p.due) {
		if p.failed() {
			return
		}
	}
}

// followReadiness runs until ctx ends. Until a container first answers, it is
// asked more often than declared, as Kubernetes allows.
func (w *Watch) followReadiness(ctx context.Context, startedAt time.Time) {
	p := w.newPoller("readiness", reason.ReadinessProbeFailing, w.spec.ReadinessProbe, startedAt)
	health, _ := w.State()
	eager := !health.Ready
	next := startedAt.Add(seconds(p.probe.InitialDelaySeconds))
	for tries := 1; p.poll(ctx, next); tries++ {
		w.update(func(health *plan.Health) {
			if health.Ready = p.passed() || (health.Ready && !p.failed()); health.Ready {
				health.Problem, health.Failing = "", false
			} else {
				p.explain(health)
			}
		})
		eager = eager && p.err != nil && !p.failed() && !errors.Is(p.err, errInconclusive)
		if next = p.due; eager {
			next = backoff.Earliest(next, time.Now().Add(backoff.Delay(tries, firstEagerRetry, slowestEagerRetry)))
		}
	}
}
