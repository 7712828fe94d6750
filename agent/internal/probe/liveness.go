package probe

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/backoff"
	"podagent/agent/internal/events"
	"podagent/agent/internal/podspec"
)

// promptAnswer is how long a runtime that is well takes at most to inspect a container.
const promptAnswer = time.Second

// AwaitFailure runs spec's liveness probe on a container of the given age. It
// reports true once the failure threshold is reached, and false if ctx ends.
func (t Target) AwaitFailure(ctx context.Context, spec *corev1.Container, age time.Duration, subject events.Subject) bool {
	probe := spec.LivenessProbe
	seconds := func(n int32) time.Duration { return podspec.Seconds(int64(n)) }
	period := seconds(max(probe.PeriodSeconds, 1))
	// A probe at the very start could only find that nothing listens yet.
	wait := max(seconds(probe.InitialDelaySeconds), time.Second) - max(age, 0)
	for failures := int32(0); backoff.Sleep(ctx, wait); {
		began := time.Now()
		attempt, cancel := context.WithTimeout(ctx, seconds(max(probe.TimeoutSeconds, 1)))
		err := t.check(attempt, probe.ProbeHandler, spec)
		cancel()
		switch {
		case ctx.Err() != nil:
			return false
		case err == nil:
			failures = 0
		case errors.Is(err, ErrInconclusive):
			subject.Warningf("ProbeSkipped", "cannot run the liveness probe: %v", err)
		default:
			subject.Warningf("Unhealthy", "liveness probe failed: %v", err)
			if failures++; failures >= probe.FailureThreshold {
				return true
			}
		}
		wait = period - time.Since(began)
	}
	return false
}
