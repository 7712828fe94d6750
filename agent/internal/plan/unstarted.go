package plan

import (
	"slices"

	"podagent/agent/container"
)

// Rehearsal is the Meta.Restart of a container that is made only to see
// whether the runtime takes it, and is never started.
const Rehearsal = "rehearsal"

// addStart plans a start. An earlier one that was given up on may yet take
// effect, so its container is taken up again, or else removed first.
func (p *planner) addStart(action Action) {
	blocked := false
	for _, unstarted := range p.observed.Unstarted {
		switch {
		case unstarted.Name != action.Name, unstarted.Restart == Rehearsal:
		case action.Created == "" && p.fits(unstarted, action):
			action.Created, p.resumed = unstarted.ID, append(p.resumed, unstarted.ID)
		case !slices.Contains(p.observed.Spare, unstarted.ID):
			blocked = true
		}
	}
	if !blocked {
		p.add(action)
	}
}

func (p *planner) fits(unstarted container.Status, action Action) bool {
	return unstarted.Meta == action.Meta && unstarted.Sandbox == action.Sandbox && unstarted.ImageID == p.version.Images[action.Name] &&
		!slices.Contains(p.observed.Doomed, unstarted.ID)
}
