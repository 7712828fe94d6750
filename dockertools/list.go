package dockertools

import (
	"context"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/runtimes/capabilities"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
)

// ListPods implements container.Runtime.
func (r *Runtime) ListPods(ctx context.Context, uid types.UID) ([]container.Pod, error) {
	var found labels.Grouping
	if err := r.eachOwned(ctx, ofPod(r.ownerFilter(), uid), found.Add); err != nil {
		return nil, outcome.Failed(err, "list pods")
	}
	return found.Pods, nil
}

// ListOwnedPods implements capabilities.OwnerLister.
func (r *Runtime) ListOwnedPods(ctx context.Context, uid types.UID) ([]capabilities.OwnedPod, error) {
	var found labels.Grouping
	err := r.engine.eachContainer(ctx, ofPod(filters.NewArgs(filters.Arg("label", labels.Owner)), uid), func(entry *listEntry) {
		if who, genuine := recognise(entry.Labels[labels.Owner], entry.Labels, entry.Names...); genuine {
			found.Add(who, container.Summary{ID: entry.ID, State: stateOf(entry.State)})
		}
	})
	return found.Owned(), outcome.Failed(err, "list the pods of every agent")
}

// ListAllContainers implements container.Runtime.
func (r *Runtime) ListAllContainers(ctx context.Context) ([]container.Neighbour, error) {
	all, err := r.listRunning(ctx, filters.Args{})
	if err != nil {
		return nil, outcome.Failed(err, "list containers")
	}
	neighbours := make([]container.Neighbour, len(all))
	for i, entry := range all {
		neighbours[i] = neighbourOf(r.owner, entry)
	}
	return neighbours, nil
}

func (r *Runtime) listRunning(ctx context.Context, filter filters.Args) ([]dockercontainer.Summary, error) {
	return ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) ([]dockercontainer.Summary, error) {
		return docker.ContainerList(ctx, dockercontainer.ListOptions{Filters: filter})
	})
}

func (r *Runtime) ownerFilter() filters.Args {
	return filters.NewArgs(filters.Arg("label", labels.Owner+"="+r.owner))
}

// ofPod narrows a filter to one pod, unless uid is empty.
func ofPod(filter filters.Args, uid types.UID) filters.Args {
	if uid != "" {
		filter.Add("label", labels.PodUID+"="+string(uid))
	}
	return filter
}

// eachOwned visits the agent's sandboxes and containers that pass the filter.
func (r *Runtime) eachOwned(ctx context.Context, filter filters.Args, visit func(labels.Identity, container.Summary)) error {
	var lagging []container.Summary
	err := r.engine.eachContainer(ctx, filter, func(entry *listEntry) {
		who, ours := recognise(r.owner, entry.Labels, entry.Names...)
		if !ours {
			// It may have been renamed since it was last seen.
			r.known.Delete(entry.ID)
			return
		}
		hindrance := hindranceOf(who, entry.State, entry.HostConfig.NetworkMode, entry.NetworkSettings.Networks)
		summary := container.Summary{ID: entry.ID, State: stateOf(entry.State), Hindrance: hindrance}
		if known, _ := r.known.Get(entry.ID); known.phase == phaseDied && summary.State != container.StateExited {
			lagging = append(lagging, summary)
		} else {
			visit(who, summary)
		}
	})
	if err != nil {
		return err
	}
	// The engine announces an exit before it cleans up, and lists the container
	// as running until then. An inspect waits for that.
	for _, summary := range lagging {
		if found, err := r.inspect(ctx, roleEither, summary.ID); err == nil {
			summary.State = found.status().State
			visit(found.identity, summary)
		} else if outcome.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
