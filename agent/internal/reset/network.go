package reset

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"podagent/agent/container"
	"podagent/agent/internal/network"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/system"
)

// Network removes a network that no pod uses, with the agent's own pods.
func Network(ctx context.Context, runtime container.Runtime, host network.Host, rootDir string) error {
	pods, err := runtime.ListPods(ctx, "")
	if err != nil || slices.ContainsFunc(pods, func(pod container.Pod) bool { return !system.Owns(pod.PodIdentity) }) {
		return err
	}
	silently := func(string) {}
	if err := stopInOrder(ctx, runtime, rootDir, pods, plan.CauseReset, silently); err != nil {
		return err
	}
	return removeNetwork(ctx, host, rootDir, silently)
}

// removeNetwork comes after the last pod.
func removeNetwork(ctx context.Context, host network.Host, rootDir string, say func(string)) error {
	if host.Ceder == nil {
		return nil
	}
	err := errors.Join(os.RemoveAll(system.Dir(rootDir)), host.Ceder.ReleaseNetwork(ctx, nil))
	existed := host.Path.Exists()
	switch closeErr := host.Path.Close(); {
	case closeErr == nil && existed:
		say("removed the pod network and its rules")
	// Who cannot make a network has made none, and may not even look.
	case closeErr != nil && (existed || host.Rehearse() == nil):
		err = errors.Join(err, fmt.Errorf("cannot remove the pod network: %w", closeErr))
	}
	return err
}
