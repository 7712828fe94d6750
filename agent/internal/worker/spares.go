package worker

import (
	"maps"
	"slices"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
)

// spares holds the containers that were created early and never told to start,
// each with the variables of Services that it was given. Only the loop touches it.
type spares map[container.ID][]container.EnvVar

func (s spares) add(op *operation) {
	if op.created != "" {
		s[op.created] = op.serviceEnv
	}
}

// mark tells the planner of them, and dooms those that a Service has outdated since.
func (s spares) mark(observed *plan.Observed, serviceEnv func() []container.EnvVar) {
	maps.DeleteFunc(s, func(id container.ID, _ []container.EnvVar) bool { return !observed.Doomable(id) })
	for id, given := range s {
		observed.Spare = append(observed.Spare, id)
		if !slices.Equal(given, serviceEnv()) {
			observed.Doom(id)
		}
	}
}
