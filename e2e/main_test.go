//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"podagent/internal/testkit"
)

const (
	runtimeVariable = "PODAGENT_TEST_RUNTIME"
	// binaryVariable names a program to test in place of a fresh build.
	binaryVariable = "PODAGENT_TEST_BINARY"
)

var (
	// binary is the program under test, built as a user would build it.
	binary string
	// newEngine prepares the runtime for a node, and cleans up when its test ends.
	newEngine func(*node) engine
)

func TestMain(m *testing.M) {
	switch name := os.Getenv(runtimeVariable); name {
	case "", "docker":
		newEngine = newDocker
		os.Exit(withBinary(m.Run))
	case "containerd":
		newEngine = newContainerd
		os.Exit(withBinary(func() int { return testkit.Isolated(m.Run) }))
	default:
		fmt.Printf("%s is %q; set it to docker or containerd\n", runtimeVariable, name)
		os.Exit(2)
	}
}

// withBinary builds once, and hands the result to the isolated copies of this process.
func withBinary(run func() int) int {
	if binary = os.Getenv(binaryVariable); binary != "" {
		return run()
	}
	dir, err := os.MkdirTemp("", "podagent-e2e")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "podagent")
	output, err := exec.Command("go", "build", "-o", binary, "../cmd/podagent").CombinedOutput()
	if err == nil {
		err = os.Setenv(binaryVariable, binary)
	}
	if err != nil {
		fmt.Printf("cannot build: %v\n%s", err, output)
		return 1
	}
	return run()
}
