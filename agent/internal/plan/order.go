package plan

import (
	"slices"

	"podagent/agent/internal/podspec"
)

// gate is what the containers planned so far hold later ones back for.
type gate struct {
	// blocker is the first init container that is not done, or sidecar that has not started.
	blocker string
	// hooking is set when a container's postStart hook is not done.
	hooking bool
}

func (g *gate) pass(member podspec.Member, outlook Outlook, runs []Run) {
	running := outlook.Stage == Running && runs[0].Stop == ""
	g.hooking = g.hooking || (running && !runs[0].Hooked)
	cleared := true
	switch member.Role {
	case podspec.Init:
		cleared = outlook.Stage == Finished && len(runs) > 0 && !runs[0].Failed()
	case podspec.Sidecar:
		cleared = running && runs[0].Started
	case podspec.Main:
	}
	if !cleared && g.blocker == "" {
		g.blocker = member.Name
	}
}

// admitted reports whether a container has already had its turn in this
// sandbox. Its restarts then wait for no other container.
func (p *planner) admitted(runs []Run) bool {
	return len(runs) > 0 && runs[0].Sandbox == p.sandbox && p.outdated(runs[0]) == ""
}

// sidecarsLast holds back the stop of each sidecar until the containers that
// started after it have stopped. version may be nil.
func sidecarsLast(stops []Action, version *podspec.Version) []Action {
	if version == nil {
		return stops
	}
	rank := func(stop Action) int {
		if i := version.Position(stop.Name); i >= 0 {
			return i
		}
		return len(version.Members)
	}
	var due []Action
	for _, stop := range stops {
		i := rank(stop)
		stop.Late = i < len(version.Members) && version.Members[i].Role == podspec.Sidecar && !stop.Cause.alone()
		if !stop.Late || !slices.ContainsFunc(stops, func(other Action) bool { return rank(other) > i }) {
			due = append(due, stop)
		}
	}
	return due
}
