package scale

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/source"
)

const (
	image = "app:1"
	// quietFor ends a step once the agent has shown no change for so long.
	// It also keeps the edits below the rate at which the directory is watched.
	quietFor = 30 * time.Millisecond
	// stepLimit ends a wait for a container that never starts.
	stepLimit = 2 * time.Minute
)

// rig is a running agent that watches a directory.
type rig struct {
	agent *agent.Agent
	// Files are written in staging, and renamed into manifests.
	manifests, staging string
	// started gets the time of each container's start.
	started chan time.Time
	stop    func()
}

func startRig(ctx context.Context, dir string, machine *fake.Runtime, pods int) (*rig, error) {
	r := &rig{manifests: filepath.Join(dir, "manifests"), staging: filepath.Join(dir, "staging"), started: make(chan time.Time, pods)}
	root := filepath.Join(dir, "root")
	for _, made := range []string{root, r.staging} {
		if err := os.Mkdir(made, 0o700); err != nil {
			return nil, err
		}
	}
	var err error
	r.agent, err = agent.New(agent.Config{
		RootDir: root, Hostname: "bench", Runtime: machine,
		Sources: []source.Source{source.NewDirectory(source.DirectoryConfig{Path: r.manifests, StateDir: filepath.Join(root, "sources")})},
	})
	if err != nil {
		return nil, err
	}
	machine.AddImage(image)
	machine.Watch(func(instance fake.Instance) {
		if !instance.IsSandbox && instance.State == container.StateRunning {
			select {
			case r.started <- instance.StartedAt:
			default:
			}
		}
	})
	running, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.agent.Run(running)
	}()
	r.stop = func() {
		cancel()
		<-done
		// The machine must not keep the agent's memory alive.
		machine.Watch(nil)
		machine.BreakEventStreams()
	}
	r.agent.WaitStarted(ctx)
	return r, nil
}

func manifest(name string, version int) []byte {
	const text = `apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  containers:
  - {name: app, image: %q, env: [{name: VERSION, value: "%d"}]}
`
	return fmt.Appendf(nil, text, name, image, version)
}

// stage returns the name of the file that it wrote.
func stage(dir string, pod, version int) (string, error) {
	name := fmt.Sprintf("pod-%d", pod)
	return name + ".yaml", os.WriteFile(filepath.Join(dir, name+".yaml"), manifest(name, version), 0o600)
}

func (r *rig) declareAll(ctx context.Context, pods int) (time.Duration, error) {
	all := filepath.Join(r.staging, "all")
	if err := os.Mkdir(all, 0o700); err != nil {
		return 0, err
	}
	for pod := range pods {
		if _, err := stage(all, pod, 0); err != nil {
			return 0, err
		}
	}
	return r.time(ctx, pods, func() error { return os.Rename(all, r.manifests) })
}

func (r *rig) rename(ctx context.Context, pod, version int) (time.Duration, error) {
	file, err := stage(r.staging, pod, version)
	if err != nil {
		return 0, err
	}
	return r.time(ctx, 1, func() error { return os.Rename(filepath.Join(r.staging, file), filepath.Join(r.manifests, file)) })
}

func (r *rig) post(ctx context.Context, version int) (time.Duration, error) {
	body := manifest("posted", version)
	return r.time(ctx, 1, func() error {
		_, err := r.agent.Post(ctx, agent.Post{Mode: agent.Merge, Body: body})
		return err
	})
}

// time returns how long after change began the last of its containers started.
// It then waits for the agent to finish, so that no step pays for the one before.
func (r *rig) time(ctx context.Context, containers int, change func() error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	began := time.Now()
	if err := change(); err != nil {
		return 0, err
	}
	var last time.Time
	for started := range containers {
		select {
		case last = <-r.started:
		case <-ctx.Done():
			return 0, fmt.Errorf("%d of %d containers started: %w", started, containers, ctx.Err())
		}
	}
	for {
		select {
		case <-r.agent.Changed():
		case <-ctx.Done():
			return 0, fmt.Errorf("the agent did not come to rest: %w", ctx.Err())
		case <-time.After(quietFor):
			if len(r.started) > 0 {
				return 0, fmt.Errorf("more than %d containers started", containers)
			}
			return last.Sub(began), nil
		}
	}
}
