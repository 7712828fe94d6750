// Package networked gives tests outside the agent the fake runtime with an in-memory pod network.
package networked

import (
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
)

// Runtime has all the fake's methods. On it an agent runs the network itself, as it does as root.
type Runtime = fakenet.Runtime

// New returns a runtime with no images, no containers and no network yet.
func New() *Runtime { return fakenet.Wrap(fake.New()) }
