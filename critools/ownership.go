package critools

import (
	"context"
	"errors"
	"regexp"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
)

// Annotations hold what CRI does not give back. Like the labels they are a
// stored format, and the labels' version covers them.
const (
	// annotationRequest is the random token of the request that made a thing.
	annotationRequest = "podagent.request"
	annotationImageID = "podagent.image-id"

	annotationPorts        = "podagent.ports"
	annotationHostNetwork  = "podagent.host-network"
	annotationHostname     = "podagent.hostname"
	annotationCgroupParent = "podagent.cgroup-parent"
	annotationPrivileged   = "podagent.privileged"
)

var plainID = regexp.MustCompile(`^[\w-]+$`)

// labelled is a sandbox or container, in a listing or a status.
type labelled interface {
	GetId() string
	GetLabels() map[string]string
	GetAnnotations() map[string]string
}

// identify can trust labels: CRI gives back those of the request, never an image's.
func (r *Runtime) identify(thing labelled) (labels.Identity, bool) {
	who, ours := labels.Read(r.options.Owner, thing.GetLabels())
	if long := thing.GetAnnotations()[labels.Published]; ours && long != "" {
		who.Meta.Published = long
	}
	return who, ours
}

// own returns ErrNotFound unless get finds the agent's thing of that role under
// exactly that ID. A runtime would also take a prefix.
func own[T labelled](r *Runtime, role labels.Role, id container.ID, get func() (T, error)) (found T, err error) {
	if plainID.MatchString(string(id)) {
		found, err = get()
	}
	if err != nil && !errors.Is(err, container.ErrNotFound) {
		return found, err
	}
	if who, ours := r.identify(found); !ours || found.GetId() != string(id) || who.Role != role {
		var none T
		return none, outcome.NotOurs(role, id)
	}
	return found, nil
}

func (r *Runtime) ownContainer(ctx context.Context, id container.ID) (*runtimeapi.ContainerStatus, error) {
	return own(r, labels.RoleContainer, id, func() (*runtimeapi.ContainerStatus, error) {
		reply, err := r.runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: string(id)})
		return reply.GetStatus(), err
	})
}

func (r *Runtime) ownSandbox(ctx context.Context, id container.ID) (*runtimeapi.PodSandboxStatus, error) {
	return own(r, labels.RoleSandbox, id, func() (*runtimeapi.PodSandboxStatus, error) {
		reply, err := r.runtime.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: string(id)})
		return reply.GetStatus(), err
	})
}

func (r *Runtime) containerRuns(ctx context.Context, id container.ID) error {
	status, err := r.ownContainer(ctx, id)
	if err == nil && containerState(status.GetState()) != container.StateRunning {
		return outcome.NotRunning(labels.RoleContainer, id)
	}
	return err
}

func (r *Runtime) runningSandbox(ctx context.Context, id container.ID) (*runtimeapi.PodSandboxStatus, error) {
	status, err := r.ownSandbox(ctx, id)
	if err == nil && sandboxState(status.GetState()) != container.StateRunning {
		err = outcome.NotRunning(labels.RoleSandbox, id)
	}
	return status, err
}

func (r *Runtime) sandboxRuns(ctx context.Context, id container.ID) error {
	_, err := r.runningSandbox(ctx, id)
	return err
}

func stopped(err error) bool {
	return errors.Is(err, container.ErrNotRunning) || errors.Is(err, container.ErrNotFound)
}

// blameIfStopped replaces the error of a call that needed a thing to run, if it does
// not. A runtime has no code for that.
func blameIfStopped(ctx context.Context, err error, runs func(context.Context, container.ID) error, id container.ID) error {
	if err == nil || ctx.Err() != nil || errors.Is(err, container.ErrUnavailable) {
		return err
	}
	if now := runs(ctx, id); stopped(now) {
		return now
	}
	return err
}
