package dockertools

import (
	"context"
	"errors"
	"sync"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"podagent/agent/container"
)

const maxKnownContainers = 4096

// knownContainers remembers IDs that are the agent's, which saves an inspect
// before most calls. Forgetting one costs only that inspect.
type knownContainers struct {
	mu      sync.Mutex
	entries map[container.ID]knownContainer
}

type knownContainer struct {
	role role
	// unstarted is set between this process's create and its first start.
	unstarted bool
	// died is set once the engine has announced its exit.
	died bool
}

func (k *knownContainers) get(id container.ID) (knownContainer, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	entry, ok := k.entries[id]
	return entry, ok
}

func (k *knownContainers) put(id container.ID, entry knownContainer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.entries == nil || len(k.entries) >= maxKnownContainers {
		k.entries = map[container.ID]knownContainer{}
	}
	k.entries[id] = entry
}

func (k *knownContainers) forget(id container.ID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.entries, id)
}

// own returns the role of id, or ErrNotFound unless it is the agent's and of
// the wanted role.
func (r *Runtime) own(ctx context.Context, want role, id container.ID) (role, error) {
	if entry, ok := r.known.get(id); ok && (want == roleEither || want == entry.role) {
		return entry.role, nil
	}
	found, err := r.inspect(ctx, want, id)
	return found.identity.role, err
}

// inspect is own with the engine's current record.
func (r *Runtime) inspect(ctx context.Context, want role, id container.ID) (inspection, error) {
	// Docker would also take a name, a prefix, or a path to another route.
	if !isHex(string(id), idLength) {
		return inspection{}, notOurs(want, id)
	}
	var response dockercontainer.InspectResponse
	err := r.engine.query(ctx, func(ctx context.Context, docker *client.Client) (err error) {
		response, err = docker.ContainerInspect(ctx, string(id))
		return err
	})
	if errors.Is(err, container.ErrNotFound) {
		r.known.forget(id)
		return inspection{}, notOurs(want, id)
	}
	if err != nil {
		return inspection{}, err
	}
	if response.ContainerJSONBase == nil || response.State == nil || response.Config == nil || response.HostConfig == nil {
		return inspection{}, errors.New("the engine's description of it is incomplete")
	}
	who, ours := recognise(r.owner, response.Config.Labels, response.Name)
	if !ours {
		r.known.forget(id)
		return inspection{}, notOurs(want, id)
	}
	if _, ok := r.known.get(id); !ok {
		r.known.put(id, knownContainer{role: who.role})
	}
	if want != roleEither && want != who.role {
		return inspection{}, notOurs(want, id)
	}
	return inspection{response, who}, nil
}

// blameIfStopped replaces the error of a call that needed id to run, if it
// does not. Engines have no one status code for that.
func (r *Runtime) blameIfStopped(ctx context.Context, kind role, id container.ID, err error) error {
	if ctx.Err() != nil || errors.Is(err, container.ErrUnavailable) {
		return err
	}
	found, inspectErr := r.inspect(ctx, kind, id)
	switch {
	case errors.Is(inspectErr, container.ErrNotFound):
		return inspectErr
	case inspectErr == nil && !found.State.Running:
		return notRunning(kind, id)
	}
	return err
}
