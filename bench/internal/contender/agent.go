package contender

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"podagent/bench/internal/daemon"
	"podagent/internal/podnet"
	"podagent/internal/testkit"
)

// waitForPods makes a write answer only when its pods are ready, or gone.
const waitForPods = "/manifests?wait=4m"

// maxPods leaves room for any size that is asked for.
const maxPods = 10000

// modelPod is the pod that a floor copies, and podNameLabel tells it from the DNS pod.
const modelPod, podNameLabel = "model", "io.kubernetes.pod.name"

// Agent is the Driver of podagent, which also takes posts.
type Agent struct {
	directory
	server *daemon.Daemon
	root   string
}

func (s *Stage) agentOnDocker(ctx context.Context, dir string) (Contender, error) {
	docker, err := s.docker()
	if err != nil {
		return Contender{}, err
	}
	return s.agentOn(ctx, dir, docker.runtime)
}

func (s *Stage) agentOnContainerd(ctx context.Context, dir string) (Contender, error) {
	containerd, err := startContainerd(ctx, filepath.Join(dir, "containerd"), testkit.WithAgentPlugin(s.agentProgram))
	if err != nil {
		return Contender{}, err
	}
	return s.agentOn(ctx, dir, containerd.runtime)
}

// runtime is a running daemon that an agent can use.
type runtime struct {
	agentFlag, setup string
	pid              int
}

func (s *Stage) agentOn(ctx context.Context, dir string, r runtime) (Contender, error) {
	version, err := tool{command: []string{s.agentProgram}}.run(ctx, "version")
	if err != nil {
		return Contender{}, err
	}
	agent, err := s.startAgent(ctx, dir, r)
	if err != nil {
		return Contender{}, err
	}
	c := Contender{Driver: agent, Setup: version + "; " + r.setup, Server: agent.server, RuntimePID: r.pid}
	if c.System, c.NetworkStart, err = agent.holdNetwork(ctx); err != nil {
		agent.server.Kill()
		return Contender{}, err
	}
	return c, agent.Sleep()
}

func (s *Stage) startAgent(ctx context.Context, dir string, r runtime) (*Agent, error) {
	manifests, err := newDirectory(dir, s.marksDir)
	if err != nil {
		return nil, err
	}
	ports, err := daemon.FreePorts(1)
	if err != nil {
		return nil, err
	}
	a := &Agent{directory: manifests, root: filepath.Join(dir, "root")}
	a.server, err = daemon.Start(ctx, filepath.Join(dir, "log"), ports[0], s.agentProgram,
		fmt.Sprint("-port=", ports[0]), "-root_dir="+a.root, "-config="+manifests.watched, fmt.Sprint("-max_pods=", maxPods), r.agentFlag)
	return a, err
}

// model has an agent run one pod, for a floor to copy, and kills the agent.
// Its files stay, as the copies name them, but not its rules. It returns the owner of the pod.
func (s *Stage) model(ctx context.Context, dir string, r runtime) (owner string, err error) {
	agent, err := s.startAgent(ctx, dir, r)
	if err != nil {
		return "", err
	}
	err = agent.Post(ctx, Pod{Name: modelPod, Args: []string{"sleep"}})
	if agent.server.Kill(); err != nil {
		return "", agent.server.Explain(err)
	}
	return agent.root, podnet.NewKernel(agent.root).Close()
}

// Sleep keeps it from checking its rules whenever another contender changes the host's, at that one's cost.
func (a *Agent) Sleep() error { return a.server.Freeze() }

// Wake implements Sleeper.
func (a *Agent) Wake(ctx context.Context) error {
	if err := a.server.Thaw(); err != nil {
		return err
	}
	return a.server.AwaitHealth(ctx)
}

// Submit is Post with no wait.
func (a *Agent) Submit(ctx context.Context, pod Pod) error {
	return a.server.API.Call(ctx, http.MethodPost, "/manifests", pod.manifest(a.marksDir), nil)
}

// Post declares a pod through the API, and waits until it is ready.
func (a *Agent) Post(ctx context.Context, pod Pod) error {
	return a.server.API.Call(ctx, http.MethodPost, waitForPods, pod.manifest(a.marksDir), nil)
}

// Delete undoes Post, and waits until the pod is gone.
func (a *Agent) Delete(ctx context.Context, pod Pod) error {
	return a.server.API.Call(ctx, http.MethodDelete, waitForPods, pod.manifest(a.marksDir), nil)
}

// Clear removes the files, and waits until the agent has no pods.
func (a *Agent) Clear(ctx context.Context) error {
	if err := a.directory.Clear(ctx); err != nil {
		return err
	}
	return a.server.Await(ctx, 100*time.Millisecond, func() error {
		var list struct{ Items []struct{} }
		if err := a.server.API.Call(ctx, http.MethodGet, "/pods", nil, &list); err != nil || len(list.Items) == 0 {
			return err
		}
		return fmt.Errorf("%d pods are left", len(list.Items))
	})
}
