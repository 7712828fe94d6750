//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"

	"podagent/internal/testkit"
	testnode "podagent/internal/testkit/node"
)

const runtimeVariable = "PODAGENT_TEST_RUNTIME"

// setUp prepares a runtime for a node, and cleans up when its test ends.
type setUp func(*node) engine

var (
	// usualEngine leaves the pods' network to the agent.
	usualEngine setUp
	// networkedEngine has a network of its own, for an agent that may not make one.
	networkedEngine setUp
	// networks has each kind that the agent's rules work on.
	networks map[string]setUp
)

func TestMain(m *testing.M) {
	switch name := os.Getenv(runtimeVariable); name {
	case "", "docker":
		usualEngine, networkedEngine = newDocker, newDocker
		networks = map[string]setUp{"own": usualEngine}
		os.Exit(testnode.WithBinary(func() int { return testkit.WithDocker(m.Run) }))
	case "containerd":
		usualEngine, networkedEngine = newContainerd, newBridgedContainerd
		networks = map[string]setUp{"own": usualEngine, "bridge": networkedEngine}
		os.Exit(testnode.WithBinary(func() int { return testkit.Isolated(m.Run) }))
	default:
		fmt.Printf("%s is %q; set it to docker or containerd\n", runtimeVariable, name)
		os.Exit(2)
	}
}
