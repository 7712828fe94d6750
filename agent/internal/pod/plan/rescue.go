package plan

import (
	"slices"

	"podagent/internal/runtimes/anonvolumes"
)

// Rescue moves what an exited container wrote to its shadows into the volumes that they hid.
const Rescue Kind = "Rescue"

// ShadowsData reports whether it has data in anonymous volumes that belongs in the pod's own.
func (r Run) ShadowsData() bool { return len(r.Shadows) > 0 && !r.Rescued && !r.StartedAt.IsZero() }

// ShadowsAnyOf reports whether it hides one of the places that other does.
func (r Run) ShadowsAnyOf(other anonvolumes.Shadows) bool {
	return r.ShadowsData() && slices.ContainsFunc(r.Shadows, func(own anonvolumes.Shadow) bool {
		return slices.ContainsFunc(other, func(s anonvolumes.Shadow) bool { return s.Place() == own.Place() })
	})
}

// YieldsTo reports whether other has the better right to a place that both
// hide: an init container or a job must not take it from a database.
func (r Run) YieldsTo(other Run) bool {
	completed := func(run Run) bool { return !run.Running() && run.ExitCode == 0 && run.Stop == "" }
	return completed(r) && !completed(other) && other.ShadowsAnyOf(r.Shadows)
}

// rescueFirst holds back whatever would delete hidden data, or start without it.
// Runs are rescued one at a time and newest first, since the first gets the place.
func rescueFirst(actions []Action, observed Observed) []Action {
	var due []Action
	runs := slices.DeleteFunc(slices.Clone(observed.Runs), func(run Run) bool { return !run.ShadowsData() })
	if len(runs) == 0 {
		return actions
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return b.StartedAt.Compare(a.StartedAt) })
	for _, run := range runs {
		if !run.Running() {
			aside := slices.ContainsFunc(observed.Runs, func(other Run) bool {
				if other.Name == run.Name {
					return other.Attempt > run.Attempt && !other.StartedAt.IsZero()
				}
				return run.YieldsTo(other)
			})
			due = append(due, Action{Kind: Rescue, Name: run.Name, ID: run.ID, Aside: aside})
		}
	}
	next := slices.IndexFunc(due, func(action Action) bool { return !action.Aside })
	var kept []Action
	if len(due) > 0 {
		kept = append(kept, due[max(next, 0)])
	}
	for _, action := range actions {
		hides := slices.ContainsFunc(runs, func(run Run) bool {
			return run.ID == action.ID || (action.Kind == RemoveSandbox && run.Sandbox == action.ID)
		})
		switch {
		case action.Kind == Replace && hides:
			kept = append(kept, Action{Kind: Stop, Name: action.Name, ID: action.ID, Cause: action.Cause})
		case action.Kind.CleansUp() && hides, (action.Kind == Start || action.Kind == Replace) && next >= 0:
		default:
			kept = append(kept, action)
		}
	}
	return kept
}
