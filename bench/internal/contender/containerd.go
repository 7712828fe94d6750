package contender

import (
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/bench/internal/program"
	"podagent/internal/testkit"
)

// criRuntime is a private containerd, called through CRI.
type criRuntime struct {
	runtime
	api    runtimeapi.RuntimeServiceClient
	socket string
}

func startContainerd(ctx context.Context, dir string, options ...testkit.ContainerdOption) (*criRuntime, error) {
	containerd, err := testkit.StartContainerdIn(dir, options...)
	if err != nil {
		return nil, err
	}
	if _, err := containerd.ImportDemo(image, "sleep"); err != nil {
		return nil, err
	}
	endpoint := "unix://" + containerd.Socket()
	connection, err := grpc.NewClient(endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	c := &criRuntime{api: runtimeapi.NewRuntimeServiceClient(connection), socket: containerd.Socket()}
	c.runtime = runtime{agentFlag: "-container_runtime_endpoint=" + endpoint, pid: containerd.DaemonPID()}
	c.setup, err = c.describe(ctx)
	return c, err
}

func (c *criRuntime) describe(ctx context.Context) (string, error) {
	version, err := c.api.Version(ctx, &runtimeapi.VersionRequest{})
	if err != nil {
		return "", err
	}
	status, err := c.api.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		return "", err
	}
	var config struct {
		Containerd struct{ Snapshotter, DefaultRuntimeName string }
	}
	err = json.Unmarshal([]byte(status.GetInfo()["config"]), &config)
	return fmt.Sprintf("containerd %s, %s, %s", version.GetRuntimeVersion(), config.Containerd.DefaultRuntimeName, config.Containerd.Snapshotter), err
}

func (c *criRuntime) sandboxes(ctx context.Context, selector map[string]string) ([]*runtimeapi.PodSandbox, error) {
	listed, err := c.api.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{LabelSelector: selector}})
	return listed.GetItems(), err
}

// removeAll removes sandboxes with their containers.
func (c *criRuntime) removeAll(ctx context.Context, selector map[string]string) error {
	found, err := c.sandboxes(ctx, selector)
	if err != nil {
		return err
	}
	return program.InParallel(ctx, removalsAtOnce, len(found), func(i int) error {
		if _, err := c.api.StopPodSandbox(ctx, &runtimeapi.StopPodSandboxRequest{PodSandboxId: found[i].GetId()}); err != nil {
			return err
		}
		_, err := c.api.RemovePodSandbox(ctx, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: found[i].GetId()})
		return err
	})
}
