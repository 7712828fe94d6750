package dockertools

import (
	"context"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
)

// listed is one of the agent's containers in a listing.
type listed struct {
	container.Summary
	identity identity
}

// ListPods implements container.Runtime.
func (r *Runtime) ListPods(ctx context.Context, uid types.UID) ([]container.Pod, error) {
	filter := r.ownerFilter()
	if uid != "" {
		filter.Add("label", labelPodUID+"="+string(uid))
	}
	all, err := r.listOwned(ctx, filter)
	if err != nil {
		return nil, failed(err, "list pods")
	}
	var pods []container.Pod
	position := map[types.UID]int{}
	for _, entry := range all {
		at, ok := position[entry.identity.pod.UID]
		if !ok {
			at = len(pods)
			position[entry.identity.pod.UID] = at
			pods = append(pods, container.Pod{PodIdentity: entry.identity.pod})
		}
		if entry.identity.role == roleSandbox {
			pods[at].Sandboxes = append(pods[at].Sandboxes, entry.Summary)
		} else {
			pods[at].Containers = append(pods[at].Containers, entry.Summary)
		}
	}
	return pods, nil
}

// ListAllContainers implements container.Runtime.
func (r *Runtime) ListAllContainers(ctx context.Context) ([]container.Neighbour, error) {
	var all []dockercontainer.Summary
	err := r.engine.query(ctx, func(ctx context.Context, docker *client.Client) (err error) {
		all, err = docker.ContainerList(ctx, dockercontainer.ListOptions{})
		return err
	})
	if err != nil {
		return nil, failed(err, "list containers")
	}
	neighbours := make([]container.Neighbour, len(all))
	for i, entry := range all {
		neighbours[i] = neighbourOf(r.owner, entry)
	}
	return neighbours, nil
}

func (r *Runtime) ownerFilter() filters.Args {
	return filters.NewArgs(filters.Arg("label", labelOwner+"="+r.owner))
}

func (r *Runtime) listOwned(ctx context.Context, filter filters.Args) ([]listed, error) {
	var all []listed
	err := r.engine.query(ctx, func(ctx context.Context, docker *client.Client) error {
		all = nil
		return r.engine.eachContainer(ctx, docker, filter, func(entry *brief) {
			who, ours := recognise(r.owner, entry.Labels, entry.Names...)
			if !ours {
				// It may have been renamed since it was last seen.
				r.known.forget(entry.ID)
				return
			}
			hindrance := hindranceOf(who.role, entry.State, entry.HostConfig.NetworkMode, entry.NetworkSettings.Networks)
			all = append(all, listed{container.Summary{ID: entry.ID, State: stateOf(entry.State), Hindrance: hindrance}, who})
		})
	})
	if err != nil {
		return nil, err
	}
	owned := all[:0]
	for _, entry := range all {
		if entry.State, err = r.settledState(ctx, entry.ID, entry.State); err == nil {
			owned = append(owned, entry)
		} else if unlessMissing(err) != nil {
			return nil, err
		}
	}
	return owned, nil
}

// settledState corrects a listing that lags behind the events. The engine
// announces an exit before it cleans up, and lists the container as running
// until then; an inspect waits for that.
func (r *Runtime) settledState(ctx context.Context, id container.ID, state container.State) (container.State, error) {
	if entry, _ := r.known.get(id); !entry.died || state == container.StateExited {
		return state, nil
	}
	found, err := r.inspect(ctx, roleEither, id)
	if err != nil {
		return "", err
	}
	return found.status().State, nil
}
