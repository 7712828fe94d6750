//go:build e2e

package critools

import (
	"context"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/agent/container/contract"
	"podagent/internal/testkit"
)

func TestContract(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	contract.Run(t, newHarness)
}

func TestContractOnKernel(t *testing.T) { contract.RunOnKernel(t, newHarness) }

func newHarness(t *testing.T) contract.Harness {
	r := onContainerd(t, testkit.ContainerdSocket(t))
	return contract.Harness{
		Runtime:          r,
		Other:            onContainerd(t, testkit.ContainerdSocket(t)),
		Image:            testkit.Image(t),
		HidesHalfClose:   true,
		ChoosesAddresses: true,
		LogsLoseCR:       true,
		Publish: func(t *testing.T) (present, absent string) {
			host := testkit.StartRegistry(t, false, nil)
			return host + "/app:1", host + "/app:2"
		},
		PublishPrivate: func(t *testing.T) (string, container.Login) {
			return testkit.StartRegistry(t, true, nil) + "/app:1", container.Login{Username: testkit.RegistryUser, Password: testkit.RegistryPassword}
		},
		WithUser: func(t *testing.T, user string) string {
			return importImage(t, r, ocispec.ImageConfig{User: user + ":7"})
		},
		Impersonate: func(t *testing.T, original container.ID) (string, container.ID) {
			image := importImage(t, r, ocispec.ImageConfig{Labels: must(r.ownContainer(t.Context(), original))(t).GetLabels()})
			sandbox, config := runStranger(t, r)
			id := must(r.runtime.CreateContainer(t.Context(), &runtimeapi.CreateContainerRequest{
				PodSandboxId: sandbox, SandboxConfig: config,
				Config: &runtimeapi.ContainerConfig{
					Metadata: &runtimeapi.ContainerMetadata{Name: "impostor"}, Image: &runtimeapi.ImageSpec{Image: image}, Args: []string{"sleep"},
				},
			}))(t).GetContainerId()
			must(r.runtime.StartContainer(t.Context(), &runtimeapi.StartContainerRequest{ContainerId: id}))(t)
			return image, container.ID(id)
		},
	}
}

// runStranger makes a sandbox as another client of the runtime would.
func runStranger(t *testing.T, r *Runtime, ports ...container.PortMapping) (string, *runtimeapi.PodSandboxConfig) {
	config := &runtimeapi.PodSandboxConfig{Metadata: &runtimeapi.PodSandboxMetadata{Name: "stranger", Uid: t.Name()}, PortMappings: portMappings(ports)}
	id := must(r.runtime.RunPodSandbox(t.Context(), &runtimeapi.RunPodSandboxRequest{Config: config}))(t).GetPodSandboxId()
	t.Cleanup(func() {
		must(r.runtime.RemovePodSandbox(context.Background(), &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id}, r.change()))(t)
	})
	return id, config
}
