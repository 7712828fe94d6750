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

// newEngine prepares the runtime for a node, and cleans up when its test ends.
var newEngine func(*node) engine

func TestMain(m *testing.M) {
	switch name := os.Getenv(runtimeVariable); name {
	case "", "docker":
		newEngine = newDocker
		os.Exit(testnode.WithBinary(func() int { return testkit.WithDocker(m.Run) }))
	case "containerd":
		newEngine = newContainerd
		os.Exit(testnode.WithBinary(func() int { return testkit.Isolated(m.Run) }))
	default:
		fmt.Printf("%s is %q; set it to docker or containerd\n", runtimeVariable, name)
		os.Exit(2)
	}
}
