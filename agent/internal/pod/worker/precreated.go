package worker

import (
	"maps"
	"slices"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
)

// precreated holds the containers that were created early and never told to start,
// each with the variables of Services that it was given. Only the loop touches it.
type precreated map[container.ID][]container.EnvVar

func (p precreated) add(op *operation) {
	if op.created != "" {
		p[op.created] = op.serviceEnv
	}
}

// mark tells the planner of them, and dooms those that a Service has outdated since.
func (p precreated) mark(observed *plan.Observed, serviceEnv func() []container.EnvVar) {
	maps.DeleteFunc(p, func(id container.ID, _ []container.EnvVar) bool { return !observed.Doomable(id) })
	for id, given := range p {
		observed.Precreated = append(observed.Precreated, id)
		if !slices.Equal(given, serviceEnv()) {
			observed.Doom(id)
		}
	}
}
