package worker

import (
	"time"

	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
)

const (
	// smallestJump keeps the slewing of the clock from rewriting the record.
	smallestJump = time.Minute
	// longestAbsence is how far past its deadline a pod may be found running before the clock is blamed.
	longestAbsence = 30 * 24 * time.Hour
)

// age counts on the monotonic clock from a pod's start time, and moves that
// with the wall clock, so that a jump neither ends nor extends a deadline.
type age struct {
	// start is the start time that it last gave, and spent had passed since then at read.
	start, read time.Time
	spent       time.Duration
}

func (a *age) follow(version *podspec.Version, observed plan.Observed, expired bool, now time.Time) {
	if version == nil {
		return
	}
	if a.read.IsZero() || !version.StartTime.Equal(a.start) {
		a.read, a.spent = now, plausibleAge(version, observed, expired, now)
	}
	start := now.Add(-a.spent).Add(-now.Sub(a.read)).UTC().Round(0)
	revives := expired && overdue(version, start, now) && !overdue(version, version.StartTime, now)
	if revives || start.Sub(version.StartTime).Abs() > smallestJump {
		version.StartTime = start
	}
	a.start = version.StartTime
}

func overdue(version *podspec.Version, start, now time.Time) bool {
	deadline := version.Pod.Spec.ActiveDeadlineSeconds
	return deadline != nil && now.Sub(start) >= podspec.Seconds(*deadline)
}

// keepExpired is for a version that had passed its deadline when it was stored, whatever the clock says now.
func keepExpired(version *podspec.Version, now time.Time) {
	if deadline := version.Pod.Spec.ActiveDeadlineSeconds; deadline != nil && !overdue(version, version.StartTime, now) {
		version.StartTime = now.Add(-podspec.Seconds(*deadline)).UTC().Round(0)
	}
}

// plausibleAge allows for a jump while the agent was away, after which the count begins again unless it had run out.
func plausibleAge(version *podspec.Version, observed plan.Observed, expired bool, now time.Time) time.Duration {
	spent, deadline := now.Sub(version.StartTime), version.Pod.Spec.ActiveDeadlineSeconds
	if deadline == nil {
		return max(spent, 0)
	}
	limit := podspec.Seconds(*deadline)
	switch {
	case spent < 0 && expired:
		return limit
	case spent < 0, spent-limit > longestAbsence && observed.AnyRunning() && !expired:
		return 0
	}
	return spent
}
