package dockertools

import (
	"context"
	"errors"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
)

// knownContainer is what is remembered of an ID that is the agent's, which saves
// an inspect before most calls. Forgetting one costs only that inspect.
type knownContainer struct {
	role  labels.Role
	phase phase
}

type phase int

const (
	phaseMayRun phase = iota
	// phaseCreated lasts from this process's create to its first start.
	phaseCreated
	// phaseDied begins when the engine announces the exit.
	phaseDied
)

// own returns the role of id, or ErrNotFound unless it is the agent's and of
// the wanted role.
func (r *Runtime) own(ctx context.Context, want labels.Role, id container.ID) (labels.Role, error) {
	if entry, ok := r.known.Get(id); ok && (want == roleEither || want == entry.role) {
		return entry.role, nil
	}
	found, err := r.inspect(ctx, want, id)
	return found.identity.Role, err
}

// inspect is own with the engine's current record.
func (r *Runtime) inspect(ctx context.Context, want labels.Role, id container.ID) (inspection, error) {
	// Docker would also take a name, a prefix, or a path to another route.
	if !isHex(string(id), idLength) {
		return inspection{}, outcome.NotOurs(want, id)
	}
	response, err := ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) (dockercontainer.InspectResponse, error) {
		return docker.ContainerInspect(ctx, string(id))
	})
	if errors.Is(err, container.ErrNotFound) {
		r.known.Delete(id)
		return inspection{}, outcome.NotOurs(want, id)
	}
	if err != nil {
		return inspection{}, err
	}
	if response.ContainerJSONBase == nil || response.State == nil || response.Config == nil || response.HostConfig == nil {
		return inspection{}, errors.New("the engine's description of it is incomplete")
	}
	who, ours := recognise(r.owner, response.Config.Labels, response.Name)
	if !ours {
		r.known.Delete(id)
		return inspection{}, outcome.NotOurs(want, id)
	}
	if _, ok := r.known.Get(id); !ok {
		r.known.Put(id, knownContainer{role: who.Role})
	}
	if want != roleEither && want != who.Role {
		return inspection{}, outcome.NotOurs(want, id)
	}
	found := inspection{response, who}
	if who.Role == roleSandbox {
		r.learnFileLimit(found)
	}
	return found, nil
}

// blameIfStopped replaces the error of a call that needed id to run, if it
// does not. Engines have no one status code for that.
func (r *Runtime) blameIfStopped(ctx context.Context, kind labels.Role, id container.ID, err error) error {
	if ctx.Err() != nil || errors.Is(err, container.ErrUnavailable) {
		return err
	}
	found, inspectErr := r.inspect(ctx, kind, id)
	switch {
	case errors.Is(inspectErr, container.ErrNotFound):
		return inspectErr
	case inspectErr == nil && !found.State.Running:
		return outcome.NotRunning(kind, id)
	}
	return err
}
