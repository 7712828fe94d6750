package plan

import (
	"slices"

	"podagent/agent/container"
)

// DryRun is the Meta.Restart of a container that is made only to see
// whether the runtime takes it, and is never started. The value is stored.
const DryRun = "rehearsal"

// addStart plans a start. An earlier one that was given up on may yet take
// effect, so its container is taken up again, or else removed first.
func (p *planner) addStart(action Action) {
	blocked := false
	for _, unstarted := range p.observed.Unstarted {
		switch {
		case unstarted.Name != action.Name, unstarted.Restart == DryRun:
		case action.Created == "" && p.fits(unstarted, action):
			action.Created, p.reused = unstarted.ID, append(p.reused, unstarted.ID)
		case !slices.Contains(p.observed.Precreated, unstarted.ID):
			blocked = true
		}
	}
	if !blocked {
		p.add(action)
	}
}

func (p *planner) fits(unstarted container.Status, action Action) bool {
	return unstarted.Meta == action.Meta && unstarted.Sandbox == action.Sandbox && unstarted.ImageID == p.version.Images[action.Name] &&
		unstarted.Anonymous == nil && !slices.Contains(p.observed.Doomed, unstarted.ID)
}
