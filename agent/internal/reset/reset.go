// Package reset stops all of an agent's pods while it is not running, and keeps their data: for a
// shutdown, or to take them out of the runtime.
package reset

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/network"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/poddir"
	"podagent/agent/internal/storage/volumes"
	"podagent/internal/host/orphans"
	"podagent/internal/host/statefile"
	"podagent/internal/runtimes/capabilities"
)

// All is agent.Reset.
func All(ctx context.Context, runtime container.Runtime, rootDir string, say func(line string)) error {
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
	if err := stopInOrder(ctx, runtime, rootDir, pods, plan.CauseReset, say); err != nil {
		return err
	}
	for _, dir := range dirs {
		err = errors.Join(err, releaseMounts(rootDir, dir, say))
	}
	return errors.Join(err, removeNetwork(ctx, network.HostOf(runtime, rootDir, true), rootDir, say), releaseSpareHolds(ctx, runtime))
}

// Shutdown is agent.Shutdown.
func Shutdown(ctx context.Context, runtime container.Runtime, rootDir string, say func(line string)) error {
	pods, err := runtime.ListPods(ctx, "")
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod container.Pod) bool {
		return !slices.ContainsFunc(slices.Concat(pod.Sandboxes, pod.Containers), isRunning)
	})
	return stopInOrder(ctx, runtime, rootDir, pods, plan.CauseShutdown, say)
}

// releaseSpareHolds keeps the hold on an image that has no other name: the pods return, and are pinned to it.
func releaseSpareHolds(ctx context.Context, runtime container.Runtime) error {
	holder, holds := runtime.(capabilities.ImageHolder)
	if !holds {
		return nil
	}
	images, err := runtime.ListImages(ctx)
	if err != nil {
		return err
	}
	var nameless []string
	for _, image := range images {
		if len(image.Tags) == 0 {
			nameless = append(nameless, image.ID)
		}
	}
	return holder.ReleaseImages(ctx, nameless)
}

// Former is agent.ResetFormer.
func Former(ctx context.Context, runtime container.Runtime, rootDir, formerDir string, pods []container.Pod, say func(line string)) error {
	if err := stopInOrder(ctx, runtime, rootDir, pods, plan.CauseReset, say); err != nil {
		return err
	}
	err := releaseSpareHolds(ctx, runtime)
	if formerDir == rootDir {
		// The network goes by the root directory, and is the next engine's too.
		return errors.Join(err, Network(ctx, runtime, network.Host{}, rootDir))
	}
	err = errors.Join(err, Network(ctx, runtime, network.HostOf(runtime, formerDir, true), formerDir))
	for _, pod := range pods {
		// A move to another file system leaves the mounts behind.
		dir := poddir.For(formerDir, pod.UID)
		if mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(string(dir))); len(mounts) > 0 {
			err = errors.Join(err, unmountVolumes(dir, say))
		}
	}
	return err
}

func releaseMounts(rootDir string, dir poddir.Dir, say func(string)) error {
	before, err := mountinfo.GetMounts(mountinfo.PrefixFilter(string(dir)))
	if err != nil || len(before) == 0 {
		return err
	}
	if pid := orphans.User(rootDir, types.UID(filepath.Base(string(dir)))); pid != 0 {
		return fmt.Errorf("left the mounts in %s: process %d still uses them, in a container that this engine does not have", dir, pid)
	}
	return unmountVolumes(dir, say)
}

func unmountVolumes(dir poddir.Dir, say func(string)) error {
	if err := volumes.New(string(dir), nil, nil).Release(); err != nil {
		return err
	}
	say("unmounted the volumes in " + string(dir))
	return nil
}
