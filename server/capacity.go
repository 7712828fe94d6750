package server

import "podagent/internal/httpapi/serving"

// limits keep many clients from using up the agent's descriptors and memory.
// Each is below the one before, so that no kind of call can shut out the rest.
type limits struct {
	connections int
	// adminCalls are never cut to make room. longRunning calls, such as watches and followed logs, are among them.
	adminCalls, longRunning int
}

var defaultLimits = limits{connections: serving.MaxConnections, adminCalls: serving.MaxAdminCalls, longRunning: 256}
