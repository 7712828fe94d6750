package plan

import (
	"cmp"
	"slices"

	"podagent/agent/internal/pod/podspec"
)

// gate is what the containers planned so far hold later ones back for.
type gate struct {
	// blocker is the first init container that is not done, or sidecar that has
	// not started; initialising is the first such init container.
	blocker, initialising string
	// hooking is set when a container's postStart hook is not done.
	hooking bool
}

func (g *gate) pass(member podspec.Member, state ContainerState, runs []Run) {
	running := state.Stage == Running && runs[0].Stop == ""
	g.hooking = g.hooking || (running && !runs[0].Hooked)
	switch {
	case member.Role == podspec.Init && (state.Stage != Finished || len(runs) == 0 || runs[0].Failed()):
		g.blocker, g.initialising = cmp.Or(g.blocker, member.Name), cmp.Or(g.initialising, member.Name)
	case member.Role == podspec.Sidecar && (!running || !runs[0].Started):
		g.blocker = cmp.Or(g.blocker, member.Name)
	}
}

// held says whether a container must wait, and for which other. A main
// container that has had its turn in this sandbox is never left down: only
// while it serves can its replacement wait for an init container.
func (p *planner) held(member podspec.Member, runs []Run) (blocker string, held bool) {
	seated := len(runs) > 0 && runs[0].Sandbox == p.sandbox && !p.restarted(runs[0])
	switch {
	case !seated:
		return p.gate.blocker, p.gate.blocker != "" || (p.gate.hooking && (len(runs) == 0 || !runs[0].Running()))
	case p.outdated(runs[0]) != "" && (runs[0].Running() || member.Role == podspec.Init):
		return p.gate.initialising, p.gate.initialising != ""
	}
	return "", false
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
