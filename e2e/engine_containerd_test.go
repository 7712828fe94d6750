//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools"
	"podagent/internal/testkit"
	testnode "podagent/internal/testkit/node"
)

// containerd is a daemon for one node alone.
type containerd struct {
	n      *node
	daemon *testkit.Containerd
	cri    runtimeapi.RuntimeServiceClient
	images runtimeapi.ImageServiceClient
}

// newContainerd has the agent's program as its only CNI plugin.
func newContainerd(n *node) engine {
	return connectContainerd(n, testkit.StartContainerd(n.TB, testkit.WithAgentPlugin(testnode.Binary())))
}

// newBridgedContainerd has the usual plugins, and a bridge of its own.
func newBridgedContainerd(n *node) engine {
	return connectContainerd(n, testkit.StartContainerd(n.TB))
}

func connectContainerd(n *node, daemon *testkit.Containerd) engine {
	c := &containerd{n: n, daemon: daemon}
	connection, err := grpc.NewClient(c.endpoint(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	n.Must(err)
	c.cri, c.images = runtimeapi.NewRuntimeServiceClient(connection), runtimeapi.NewImageServiceClient(connection)
	n.Cleanup(func() {
		defer connection.Close()
		if n.Failed() {
			n.Logf("containerd's errors:\n%s", c.errorLines())
		}
		c.removeSandboxes()
	})
	c.awaitCRI()
	return c
}

// ask makes one call, also while the test cleans up.
func ask[Request, Reply any](method func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return method(ctx, request)
}

func (c *containerd) awaitCRI() {
	c.n.Helper()
	c.n.awaitSuccess("containerd serves CRI", func() error {
		_, err := ask(c.cri.Version, &runtimeapi.VersionRequest{})
		return err
	})
}

func (c *containerd) errorLines() string {
	return strings.Join(slices.DeleteFunc(strings.Split(c.daemon.Log(), "\n"), func(line string) bool { return !strings.Contains(line, "level=error") }), "\n")
}

// removeSandboxes goes round, as the last calls of a killed agent may be under way.
func (c *containerd) removeSandboxes() {
	c.n.Helper()
	c.n.Eventually("the sandboxes are removed", func() bool {
		left := c.n.allContainers(isSandbox)
		for _, id := range left {
			_, _ = ask(c.cri.RemovePodSandbox, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id})
		}
		return len(left) == 0
	})
}

func (c *containerd) endpoint() string     { return "unix://" + c.daemon.Socket() }
func (c *containerd) endpointFlag() string { return "-container_runtime_endpoint" }

func (c *containerd) flags() []string {
	return []string{c.endpointFlag(), c.endpoint()}
}

func (c *containerd) list() []instance {
	c.n.Helper()
	sandboxes, err := ask(c.cri.ListPodSandbox, &runtimeapi.ListPodSandboxRequest{})
	c.n.Must(err)
	members, err := ask(c.cri.ListContainers, &runtimeapi.ListContainersRequest{})
	c.n.Must(err)
	const podLabel = "io.kubernetes.pod.name"
	var all []instance
	for _, s := range sandboxes.Items {
		all = append(all, instance{id: s.Id, pod: s.Labels[podLabel], name: "net", sandbox: true, system: s.Labels[sourceLabel] == systemSource,
			running: s.State == runtimeapi.PodSandboxState_SANDBOX_READY, labels: fmt.Sprint(s.Metadata, s.Labels, s.Annotations)})
	}
	for _, m := range members.Containers {
		all = append(all, instance{id: m.Id, pod: m.Labels[podLabel], name: m.Labels["io.kubernetes.container.name"], system: m.Labels[sourceLabel] == systemSource,
			running: m.State == runtimeapi.ContainerState_CONTAINER_RUNNING, labels: fmt.Sprint(m.Metadata, m.Labels, m.Annotations)})
	}
	return all
}

func (c *containerd) settings(id string) settings {
	c.n.Helper()
	status, err := ask(c.cri.ContainerStatus, &runtimeapi.ContainerStatusRequest{ContainerId: id, Verbose: true})
	c.n.Must(err)
	found := decode[struct {
		Config struct {
			Linux struct {
				Security struct{ Privileged bool } `json:"security_context"`
			}
		}
		RuntimeSpec struct {
			Mounts []struct {
				Destination string
				Options     []string
			}
			Linux struct {
				Resources struct {
					Memory struct{ Limit, Swap int64 }
					CPU    struct{ Shares int64 }
				}
			}
		}
	}](c.n, status.Info["info"])
	resources, options := found.RuntimeSpec.Linux.Resources, map[string][]string{}
	for _, mount := range found.RuntimeSpec.Mounts {
		options[mount.Destination] = mount.Options
	}
	return settings{limits{resources.Memory.Limit, resources.Memory.Swap, resources.CPU.Shares}, found.Config.Linux.Security.Privileged, options}
}

func (c *containerd) exec(id string, command ...string) string {
	c.n.Helper()
	result, err := ask(c.cri.ExecSync, &runtimeapi.ExecSyncRequest{ContainerId: id, Cmd: command})
	c.n.Must(err)
	if result.ExitCode != 0 {
		c.n.Fatalf("%q: exit %d: %s", command, result.ExitCode, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

// typeInto borrows the agent's client, as ctr would take the output away from the log.
func (c *containerd) typeInto(id, text string) {
	c.n.Helper()
	client, err := critools.New(critools.Options{Endpoint: c.endpoint(), Owner: c.n.Root})
	c.n.Must(err)
	input, keyboard := io.Pipe()
	var attached sync.WaitGroup
	attached.Go(func() {
		_ = input.CloseWithError(client.Attach(c.n.Context(), container.ID(id), container.Streams{Stdin: input, Stdout: io.Discard}))
	})
	c.n.Cleanup(func() {
		attached.Wait()
		_ = client.Close()
	})
	_, err = io.WriteString(keyboard, text)
	c.n.Must(err)
}

func (c *containerd) kill(ids ...string) {
	c.n.Helper()
	if len(ids) == 0 {
		c.n.Fatal("there is nothing to kill")
	}
	for _, id := range ids {
		// The kill fails if it is ending already, as after a call of a killed agent.
		_, err := c.daemon.Ctr("tasks", "kill", "--signal=KILL", id)
		c.n.Eventually(fmt.Sprintf("%s is dead (the kill's error: %v)", id, err), func() bool { return !slices.Contains(c.n.allContainers(isRunning), id) })
	}
}

func (c *containerd) remove(ids ...string) {
	c.n.Helper()
	if len(ids) == 0 {
		c.n.Fatal("there is nothing to remove")
	}
	for _, id := range ids {
		// CRI would end a sandbox's containers first, and the agent restart them in it.
		if slices.Contains(c.n.allContainers(isSandbox, isRunning), id) {
			c.kill(id)
		}
		// Each call succeeds on an ID that is not of its kind, and may collide with one of the agent's.
		c.n.awaitSuccess(id+" is removed", func() error {
			_, asContainer := ask(c.cri.RemoveContainer, &runtimeapi.RemoveContainerRequest{ContainerId: id})
			_, asSandbox := ask(c.cri.RemovePodSandbox, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id})
			return errors.Join(asContainer, asSandbox)
		})
	}
}

func (c *containerd) deriveImage(name, command string) string {
	c.n.Helper()
	return c.loadImage(testkit.DemoImage{Name: name, Command: []string{command}})
}

func (c *containerd) loadImage(image testkit.DemoImage) string {
	c.n.Helper()
	name := image.Name
	id, err := c.daemon.Import(image)
	c.n.Must(err)
	c.n.Eventually("CRI knows the image "+name, func() bool {
		status, err := ask(c.images.ImageStatus, &runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: name}})
		c.n.Must(err)
		return status.GetImage().GetId() == id
	})
	return id
}

// startsPrivileged is always true: containerd grants the capabilities that it has.
func (c *containerd) startsPrivileged() bool { return true }

func (c *containerd) networkHeld() string {
	c.n.Helper()
	leased, err := c.daemon.LeasedAddresses()
	c.n.Must(err)
	return strings.Trim(fmt.Sprint(leased), "[]")
}

func (c *containerd) powerCycle() {
	c.n.Helper()
	c.kill(c.n.allContainers(isRunning)...)
	c.n.Must(c.daemon.Reboot())
	c.awaitCRI()
}
