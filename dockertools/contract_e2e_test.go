//go:build e2e

package dockertools_test

import (
	"os/exec"
	"strings"
	"testing"

	"podagent/agent/container"
	"podagent/agent/container/contract"
	"podagent/dockertools"
	"podagent/internal/testkit"
)

func TestContract(t *testing.T) {
	useDockerConfig(t, "{}")
	contract.Run(t, newHarness)
}

func TestContractOnKernel(t *testing.T) {
	// The engine's own client decides, so that a fault of ours cannot excuse itself.
	output, err := exec.CommandContext(t.Context(), "docker", "run", "--rm", "--network=none", "--privileged", testkit.Image(t), "exit", "0").CombinedOutput()
	if err != nil && !strings.Contains(string(output), "unable to apply caps") {
		t.Fatalf("%v: %s", err, output)
	}
	t.Logf("privileged containers can start: %v", err == nil)
	contract.RunOnKernel(t, func(t *testing.T) contract.Harness {
		harness := newHarness(t)
		harness.CannotBePrivileged = err != nil
		return harness
	})
}

func newHarness(t *testing.T) contract.Harness {
	other := newAgent(t, dockertools.Options{})
	return contract.Harness{
		Runtime: newAgent(t, dockertools.Options{}),
		Other:   other,
		Image:   testkit.Image(t),
		Publish: func(t *testing.T) (present, absent string) {
			host := testkit.StartRegistry(t, false, nil)
			return host + "/app:1", host + "/app:2"
		},
		PublishPrivate: func(t *testing.T) (string, container.Login) {
			return testkit.StartRegistry(t, true, nil) + "/app:1", container.Login{Username: testkit.RegistryUser, Password: testkit.RegistryPassword}
		},
		WithUser: func(t *testing.T, user string) string {
			return commit(t, other.start(other.runPod(), container.Config{}), "--change=USER "+user+":7")
		},
		Impersonate: func(t *testing.T, original container.ID) (string, container.ID) {
			image := commit(t, original)
			return image, container.ID(testkit.Docker(t, "run", "--detach", "--network=none", image, "sleep"))
		},
	}
}
