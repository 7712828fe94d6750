package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// These name programs to test in place of fresh builds.
const (
	binaryVariable   = "PODAGENT_TEST_BINARY"
	registryVariable = "PODAGENT_TEST_PODREGISTRY"
)

// Binary returns the path of the program under test, within WithBinary.
func Binary() string { return os.Getenv(binaryVariable) }

// Podregistry returns the path of that program, within WithPodregistry.
func Podregistry() string { return os.Getenv(registryVariable) }

// WithBinary is for TestMain. It builds the agent once, also for the isolated
// copies of this process, and returns the exit code of run.
func WithBinary(run func() int) int { return withProgram("podagent", binaryVariable, run) }

// WithPodregistry is WithBinary for podregistry.
func WithPodregistry(run func() int) int { return withProgram("podregistry", registryVariable, run) }

func withProgram(name, variable string, run func() int) int {
	if os.Getenv(variable) != "" {
		return run()
	}
	dir, err := os.MkdirTemp("", "podagent-e2e")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, name)
	output, err := exec.Command("go", "build", "-o", binary, "podagent/cmd/"+name).CombinedOutput()
	if err == nil {
		err = os.Setenv(variable, binary)
	}
	if err != nil {
		fmt.Printf("cannot build: %v\n%s", err, output)
		return 1
	}
	return run()
}
