package testkit

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Docker runs the docker command and returns its standard output, trimmed.
// A failure ends the test.
func Docker(t testing.TB, args ...string) string {
	t.Helper()
	output, err := docker(args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// CleanUpOwner removes, when the test ends, the containers with their volumes
// and the networks that are labelled podagent.owner=<owner>. Call it before
// starting that owner, so that it runs after the owner has been stopped.
func CleanUpOwner(t testing.TB, owner string) {
	t.Helper()
	filter := "--filter=label=podagent.owner=" + owner
	t.Cleanup(func() {
		removeAll(t, []string{"ps", "--all", "--quiet", filter}, "rm", "--force", "--volumes")
		removeAll(t, []string{"network", "ls", "--quiet", filter}, "network", "rm")
	})
}

// removeAll tries until list shows nothing, since the engine may still be
// carrying out the last calls of an owner that was killed.
func removeAll(t testing.TB, list []string, remove ...string) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for {
		ids := strings.Fields(Docker(t, list...))
		if len(ids) == 0 {
			return
		}
		_, err := docker(append(remove, ids...)...)
		if time.Now().After(deadline) && err != nil && onlyMiscounted(ids, err) {
			t.Logf("Docker keeps the empty network %v, whose endpoints it has miscounted", ids)
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("cannot clean up %v within %v; last error: %v", ids, patience, err)
			return
		}
		if err != nil {
			time.Sleep(pollInterval)
		}
	}
}

// onlyMiscounted recognises a fault of Docker 20.10 after much churn: it will
// not remove a network on which it lists no endpoint.
func onlyMiscounted(networks []string, refusal error) bool {
	if !strings.Contains(refusal.Error(), "has active endpoints") {
		return false
	}
	endpoints, err := docker(append([]string{"network", "inspect", "--format={{range .Containers}}{{.Name}}{{end}}"}, networks...)...)
	return err == nil && endpoints == ""
}

func docker(args ...string) (string, error) {
	return output(exec.Command("docker", args...))
}

func output(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("cannot run %q: %w: %s", command.Args, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(bytes.TrimSpace(stdout)), nil
}
