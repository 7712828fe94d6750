package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/backoff"
)

const (
	firstBackoff = time.Second
	// stableRun is how long a container must have run for its next crash to
	// count as a first one again.
	stableRun = time.Minute
)

// Stage is where a declared container stands.
type Stage int

// The stages.
const (
	// Due: it should be started now.
	Due Stage = iota
	// Running: it runs as declared.
	Running
	// Outdated: it runs, but an edit or a restart is yet to replace it.
	Outdated
	// BackingOff: it crashed, and waits for its restart.
	BackingOff
	// Finished: it exited, and its restart policy lets it rest.
	Finished
)

// Outlook is a container's stage, with the length of its back-off if any.
type Outlook struct {
	Stage Stage
	Delay time.Duration
}

// AllFinished reports whether no container has work left.
func AllFinished(outlooks map[string]Outlook) bool {
	for _, outlook := range outlooks {
		if outlook.Stage != Finished {
			return false
		}
	}
	return true
}

// assess applies the restart policy to a container's runs. It also returns
// the number of crashes that its next run would follow.
func (p *planner) assess(runs []Run) (Outlook, int) {
	if len(runs) == 0 {
		return Outlook{Stage: Due}, 0
	}
	last := runs[0]
	intended := p.outdated(last) != "" || (last.Stop != "" && !last.Stop.Fault())
	policy := p.version.Pod.Spec.RestartPolicy
	switch {
	case last.Running() && (intended || p.causeToStop(last) == CauseSandboxChanged):
		return Outlook{Stage: Outdated}, 0
	case last.Running():
		return Outlook{Stage: Running}, 0
	case intended:
		return Outlook{Stage: Due}, 0
	case policy == corev1.RestartPolicyNever, policy == corev1.RestartPolicyOnFailure && !last.Failed():
		return Outlook{Stage: Finished}, 0
	}

	crashes := last.Crashes
	if !last.StartedAt.IsZero() && last.FinishedAt.Sub(last.StartedAt) >= stableRun {
		crashes = 0
	}
	delay := backoff.Delay(crashes, firstBackoff, p.policy.MaxBackoff)
	if p.now.Before(last.ExitedAt.Add(delay)) {
		return Outlook{Stage: BackingOff, Delay: delay}, crashes + 1
	}
	return Outlook{Stage: Due}, crashes + 1
}

// outdated says why a run is not of the desired version; empty if it is.
func (p *planner) outdated(run Run) Cause {
	switch {
	case run.Hash != p.version.Hash(run.Name):
		return CauseEdited
	case p.version.Restart != "" && run.Restart != p.version.Restart:
		return CauseRestarted
	}
	return ""
}
