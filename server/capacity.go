package server

import "podagent/internal/serving"

// limits keep many clients from using up the agent's descriptors and memory.
// Each is below the one before, so that no kind of call can shut out the rest.
type limits struct {
	connections int
	// adminCalls are never cut to make room. followers are among them.
	adminCalls, followers int
}

var defaultLimits = limits{connections: serving.MaxConnections, adminCalls: serving.MaxAdminCalls, followers: 256}
