package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// binaryVariable names a program to test in place of a fresh build.
const binaryVariable = "PODAGENT_TEST_BINARY"

// Binary returns the path of the program under test, within WithBinary.
func Binary() string { return os.Getenv(binaryVariable) }

// WithBinary is for TestMain. It builds the agent once, also for the isolated
// copies of this process, and returns the exit code of run.
func WithBinary(run func() int) int {
	if Binary() != "" {
		return run()
	}
	dir, err := os.MkdirTemp("", "podagent-e2e")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, "podagent")
	output, err := exec.Command("go", "build", "-o", binary, "podagent/cmd/podagent").CombinedOutput()
	if err == nil {
		err = os.Setenv(binaryVariable, binary)
	}
	if err != nil {
		fmt.Printf("cannot build: %v\n%s", err, output)
		return 1
	}
	return run()
}
