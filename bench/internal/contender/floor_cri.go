package contender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/bench/internal/program"
	"podagent/internal/runtimes/labels"
)

const (
	exitCheckInterval = 2 * time.Millisecond
	graceSeconds      = 30
)

// criCalls keeps its models as containerd's verbose status gives them, and decodes a copy for each request.
type criCalls struct {
	runtime            *criRuntime
	sandbox, container string
}

func (s *Stage) criFloor(ctx context.Context, dir string) (Contender, error) {
	containerd, err := startContainerd(ctx, filepath.Join(dir, "containerd"))
	if err != nil {
		return Contender{}, err
	}
	owner, err := s.model(ctx, dir, containerd.runtime)
	if err != nil {
		return Contender{}, err
	}
	c := &criCalls{runtime: containerd}
	if err := c.imitate(ctx, owner); err != nil {
		return Contender{}, err
	}
	return Contender{Driver: &floor{calls: c}, Setup: containerd.setup}, c.removeOwned(ctx, owner)
}

func (c *criCalls) imitate(ctx context.Context, owner string) error {
	filter := &runtimeapi.ContainerFilter{LabelSelector: map[string]string{labels.Owner: owner, podNameLabel: modelPod}}
	listed, err := c.runtime.api.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: filter})
	if err != nil {
		return err
	}
	if len(listed.GetContainers()) != 1 {
		return fmt.Errorf("the model has %d containers, not 1", len(listed.GetContainers()))
	}
	model := listed.GetContainers()[0]
	sandbox, err := c.runtime.api.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: model.GetPodSandboxId(), Verbose: true})
	if err != nil {
		return err
	}
	c.sandbox = sandbox.GetInfo()["info"]
	c.container, err = c.details(ctx, model.GetId())
	return err
}

func (c *criCalls) details(ctx context.Context, id string) (string, error) {
	status, err := c.runtime.api.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: id, Verbose: true})
	return status.GetInfo()["info"], err
}

func (c *criCalls) sandboxConfig(pod *floorPod) (*runtimeapi.PodSandboxConfig, error) {
	var model struct{ Config runtimeapi.PodSandboxConfig }
	if err := json.Unmarshal([]byte(c.sandbox), &model); err != nil {
		return nil, fmt.Errorf("cannot copy the agent's sandbox: %w", err)
	}
	config := &model.Config
	config.Metadata = &runtimeapi.PodSandboxMetadata{Name: pod.Name, Namespace: floorOwner, Uid: pod.Name}
	config.Labels = map[string]string{labels.Owner: floorOwner}
	return config, nil
}

func (c *criCalls) containerConfig(pod *floorPod) (*runtimeapi.ContainerConfig, error) {
	var model struct {
		Config struct {
			runtimeapi.ContainerConfig
			// containerd writes the values as text, where the API has bytes.
			Envs []struct{ Key, Value string } `json:"envs"`
		}
	}
	if err := json.Unmarshal([]byte(c.container), &model); err != nil {
		return nil, fmt.Errorf("cannot copy the agent's container: %w", err)
	}
	config := &model.Config.ContainerConfig
	for _, variable := range model.Config.Envs {
		config.Envs = append(config.Envs, &runtimeapi.KeyValue{Key: variable.Key, Value: []byte(variable.Value)})
	}
	config.Metadata = &runtimeapi.ContainerMetadata{Name: ContainerName, Attempt: pod.attempts}
	config.Labels = map[string]string{labels.Owner: floorOwner}
	config.Args, config.LogPath = pod.Args, fmt.Sprintf("%s.%d.log", pod.Name, pod.attempts)
	return config, nil
}

func (c *criCalls) runSandbox(ctx context.Context, pod *floorPod) error {
	config, err := c.sandboxConfig(pod)
	if err != nil {
		return err
	}
	made, err := c.runtime.api.RunPodSandbox(ctx, &runtimeapi.RunPodSandboxRequest{Config: config})
	pod.sandboxID = made.GetPodSandboxId()
	return err
}

func (c *criCalls) runContainer(ctx context.Context, pod *floorPod) error {
	sandbox, sandboxErr := c.sandboxConfig(pod)
	config, err := c.containerConfig(pod)
	if err := errors.Join(sandboxErr, err); err != nil {
		return err
	}
	made, err := c.runtime.api.CreateContainer(ctx, &runtimeapi.CreateContainerRequest{PodSandboxId: pod.sandboxID, Config: config, SandboxConfig: sandbox})
	if err != nil {
		return err
	}
	pod.containerID = made.GetContainerId()
	pod.attempts++
	_, err = c.runtime.api.StartContainer(ctx, &runtimeapi.StartContainerRequest{ContainerId: pod.containerID})
	return err
}

func (c *criCalls) stopContainer(ctx context.Context, pod *floorPod) error {
	_, err := c.runtime.api.StopContainer(ctx, &runtimeapi.StopContainerRequest{ContainerId: pod.containerID, Timeout: graceSeconds})
	return err
}

// watchExit uses a pidfd, as containerd 1.6 sends no events through CRI.
func (c *criCalls) watchExit(ctx context.Context, pod *floorPod) (await func() error, err error) {
	details, err := c.details(ctx, pod.containerID)
	if err != nil {
		return nil, err
	}
	var process struct{ PID int }
	if err := json.Unmarshal([]byte(details), &process); err != nil {
		return nil, err
	}
	pidfd, err := unix.PidfdOpen(process.PID, 0)
	return func() error {
		defer unix.Close(pidfd)
		// The timeout only lets ctx be looked at.
		for ready := 0; ready <= 0 && ctx.Err() == nil; {
			ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 1000)
		}
		return program.Poll(ctx, exitCheckInterval, func() error {
			reply, err := c.runtime.api.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: pod.containerID})
			if err == nil && reply.GetStatus().GetState() != runtimeapi.ContainerState_CONTAINER_EXITED {
				return errors.New("the container has not exited")
			}
			return err
		})
	}, os.NewSyscallError("pidfd_open", err)
}

func (c *criCalls) removeOwned(ctx context.Context, owner string) error {
	return c.runtime.removeAll(ctx, map[string]string{labels.Owner: owner})
}
