package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/moby/sys/mountinfo"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/poddir"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/volumes"
	"podagent/agent/internal/worker"
	"podagent/internal/statefile"
)

// Reset stops and removes all that the agent of rootDir has in the runtime, and
// undoes its mounts. What is declared and all data on disk stay, so the next
// agent starts the pods again. No agent may be running. say gets a line for each
// step, one at a time. Reset goes on after a failure, and is safe to repeat.
func Reset(ctx context.Context, runtime container.Runtime, rootDir string, say func(line string)) error {
	dirs, err := poddir.List(rootDir)
	if err != nil {
		return fmt.Errorf("cannot read the stored pods: %w", err)
	}
	for _, dir := range dirs {
		if _, err := dir.Load(); errors.Is(err, statefile.ErrNewer) {
			return err
		}
	}
	pods, err := runtime.ListPods(ctx, "")
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		say("found no containers of this agent")
	}
	var gateways []container.Pod
	pods = slices.DeleteFunc(pods, func(pod container.Pod) bool {
		if podspec.IsGateway(pod.Name) {
			gateways = append(gateways, pod)
		}
		return podspec.IsGateway(pod.Name)
	})
	// A pod may need a Service while it shuts down.
	if err := errors.Join(resetPods(ctx, runtime, rootDir, pods, say), resetPods(ctx, runtime, rootDir, gateways, say)); err != nil {
		return err
	}
	for _, dir := range dirs {
		err = errors.Join(err, releaseMounts(dir, say))
	}
	return err
}

func resetPods(ctx context.Context, runtime container.Runtime, rootDir string, pods []container.Pod, say func(string)) (err error) {
	var mu sync.Mutex
	var resets sync.WaitGroup
	for _, pod := range pods {
		name := podspec.Describe(pod.PodIdentity)
		resets.Go(func() {
			failure := worker.Reset(ctx, runtime, rootDir, pod.UID, func(problem error) {
				mu.Lock()
				defer mu.Unlock()
				say(fmt.Sprintf("warning: %s: %v", name, problem))
			})
			mu.Lock()
			defer mu.Unlock()
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("cannot remove %s: %w", name, failure))
			} else {
				say("removed " + name)
			}
		})
	}
	resets.Wait()
	return err
}

func releaseMounts(dir poddir.Dir, say func(string)) error {
	before, err := mountinfo.GetMounts(mountinfo.PrefixFilter(string(dir)))
	if err != nil || len(before) == 0 {
		return err
	}
	// Such a pod may well be running, in an engine other than the one that was named.
	if record, _ := dir.Load(); slices.ContainsFunc(record.Runs, plan.Run.Running) {
		return fmt.Errorf("left the mounts in %s: this engine does not have the containers that last ran with them; "+
			"name the agent's own engine, or start and stop the agent once", dir)
	}
	if err := volumes.New(string(dir), nil, nil).Release(); err != nil {
		return err
	}
	say("unmounted the volumes in " + string(dir))
	return nil
}
