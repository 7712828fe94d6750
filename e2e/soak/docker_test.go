//go:build e2e

package soak

import (
	"os"
	"strings"
	"testing"

	"podagent/agent/container"
	"podagent/dockertools"
	"podagent/internal/testkit"
	"podagent/internal/testkit/nettrace"
)

func TestMain(m *testing.M) { os.Exit(testkit.WithDocker(m.Run)) }

func TestSoakOnDocker(t *testing.T) {
	root, image := newRoot(t), testkit.Image(t)
	testkit.CleanUpOwner(t, root)
	docker, err := dockertools.New(dockertools.Options{Owner: root})
	if err != nil {
		t.Fatal(err)
	}
	defer docker.Close()
	soak(t, root, lifecycles(t, 6), engine{
		Runtime: docker,
		local:   true,
		image:   image,
		crash:   func(id container.ID) { testkit.Docker(t, "kill", string(id)) },
		// Idle connections come and go with the load, and have a limit of their own.
		rest: func() { _ = docker.Close() },
	})
	if left := strings.Fields(testkit.Docker(t, "ps", "--all", "--quiet", "--filter=label=podagent.owner="+root)); len(left) > 0 {
		t.Errorf("Docker still has %v", left)
	}
	if traces := (nettrace.Machine{TB: t, PID: os.Getpid()}).Traces(); !traces.Empty() {
		t.Errorf("the host still has %+v", traces)
	}
}
