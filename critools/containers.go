package critools

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/grpcconn"
	"podagent/internal/common/backoff"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/runconfig"
)

const removeRetryInterval = 50 * time.Millisecond

// CreateContainer implements container.Runtime.
func (r *Runtime) CreateContainer(ctx context.Context, sandbox container.ID, config container.Config) (container.ID, error) {
	id, err := r.createContainer(ctx, sandbox, config)
	return id, outcome.Failed(err, "create container %q", config.Meta.Name)
}

func (r *Runtime) createContainer(ctx context.Context, sandbox container.ID, config container.Config) (container.ID, error) {
	parent, err := r.runningSandbox(ctx, sandbox)
	if err != nil {
		return "", err
	}
	who := labels.Identity{Owner: r.options.Owner, Pod: config.Pod, Meta: config.Meta, Role: labels.RoleContainer, Sandbox: sandbox}
	id, err := r.create(ctx, creation{
		intent:   intent{who, config.ImageID},
		siblings: func(ctx context.Context) ([]sibling, error) { return r.siblingContainers(ctx, who) },
		check: func(ctx context.Context) error {
			if err := r.checkContainer(ctx, config); err != nil {
				return err
			}
			return r.inherit(ctx, sandbox, &config.Security)
		},
		send: func(ctx context.Context, t ticket) (string, error) {
			if err := os.MkdirAll(logDir(who.Owner, who.Pod.UID), 0o700); err != nil {
				return "", err
			}
			reply, err := r.runtime.CreateContainer(ctx, &runtimeapi.CreateContainerRequest{
				PodSandboxId:  string(sandbox),
				SandboxConfig: sandboxConfigFor(who, parent, config),
				Config:        containerRequest(who, config, t, r.hasController("memory", "")),
			}, r.change())
			return reply.GetContainerId(), err
		},
		remove: r.removeContainer,
	})
	return id, blameIfStopped(ctx, err, r.sandboxRuns, sandbox)
}

func (r *Runtime) siblingContainers(ctx context.Context, who labels.Identity) (siblings []sibling, err error) {
	members, err := r.listContainers(ctx, r.selector(who.Pod.UID))
	for _, member := range members {
		if member.GetMetadata().GetName() == who.Meta.Name {
			siblings = append(siblings, sibling{
				ticket: ticket{token: member.GetAnnotations()[annotationRequest], slot: member.GetMetadata().GetAttempt()},
				id:     container.ID(member.GetId()),
				fresh:  containerState(member.GetState()) == container.StateCreated,
			})
		}
	}
	return siblings, err
}

// StartContainer implements container.Runtime.
func (r *Runtime) StartContainer(ctx context.Context, id container.ID) error {
	return outcome.Failed(r.start(ctx, id), "start the container")
}

func (r *Runtime) start(ctx context.Context, id container.ID) error {
	status, err := r.ownContainer(ctx, id)
	switch state := containerState(status.GetState()); {
	case err != nil || state == container.StateRunning:
		return err
	case state == container.StateExited:
		return errors.New("it has already run")
	}
	who, _ := r.identify(status)
	// One that fails has changed too.
	defer r.subscribers.started(subject{container.Event{Pod: who.Pod.UID, ID: id}, false})
	patient, cancel := r.outlasting(ctx)
	defer cancel()
	if _, err = r.runtime.StartContainer(patient, &runtimeapi.StartContainerRequest{ContainerId: string(id)}, r.change()); err == nil {
		return nil
	}
	// Only the reply may have been lost.
	if status, _ = r.ownContainer(ctx, id); status.GetStartedAt() > 0 {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return blameIfStopped(ctx, err, r.sandboxRuns, who.Sandbox)
}

// KillContainer implements container.Runtime.
func (r *Runtime) KillContainer(ctx context.Context, id container.ID, grace time.Duration) error {
	err := r.containerRuns(ctx, id)
	if err == nil {
		seconds := runconfig.WholeSeconds(grace)
		_, err = r.runtime.StopContainer(ctx, &runtimeapi.StopContainerRequest{ContainerId: string(id), Timeout: int64(seconds)},
			grpcconn.Within(time.Duration(seconds)*time.Second+r.changeTimeout))
		// Whatever the answer, what counts is whether it still runs.
		if err != nil && stopped(r.containerRuns(ctx, id)) {
			return nil
		}
	} else if stopped(err) {
		return nil
	}
	return outcome.Failed(err, "stop the container")
}

// RemoveContainer implements container.Runtime.
func (r *Runtime) RemoveContainer(ctx context.Context, id container.ID) error {
	return outcome.Failed(r.removeContainer(ctx, id), "remove the container")
}

func (r *Runtime) removeContainer(ctx context.Context, id container.ID) error {
	status, err := r.ownContainer(ctx, id)
	if err != nil {
		return outcome.IgnoreNotFound(err)
	}
	who, _ := r.identify(status)
	return r.remove(ctx, container.Event{Pod: who.Pod.UID, ID: id}, r.containerRuns, func(ctx context.Context) error {
		_, err := r.runtime.RemoveContainer(ctx, &runtimeapi.RemoveContainerRequest{ContainerId: string(id)}, r.change())
		return err
	})
}

// remove returns once a sandbox or container is gone, with its logs.
func (r *Runtime) remove(ctx context.Context, thing container.Event, runs func(context.Context, container.ID) error, send func(context.Context) error) error {
	for began := time.Now(); ; {
		err := send(ctx)
		if err == nil || errors.Is(runs(ctx, thing.ID), container.ErrNotFound) {
			break
		}
		if !inTransition(err) || time.Since(began) > r.queryTimeout || !backoff.Sleep(ctx, removeRetryInterval) {
			return err
		}
	}
	r.sweepLogs(ctx, thing.Pod)
	r.subscribers.announce(thing)
	return nil
}

// inTransition recognises containerd's refusals while another call is at work
// on a container. They have no code.
func inTransition(err error) bool {
	// This one comes wrapped in the same words, but waiting would only hide it.
	if strings.Contains(err.Error(), "failed to destroy network") {
		return false
	}
	return slices.ContainsFunc([]string{"removing state", "forcibly stop", "get container info"}, func(text string) bool {
		return strings.Contains(err.Error(), text)
	})
}

// ContainerStatus implements container.Runtime.
func (r *Runtime) ContainerStatus(ctx context.Context, id container.ID) (container.Status, error) {
	status, err := r.ownContainer(ctx, id)
	var more details
	if err == nil && status.GetState() == runtimeapi.ContainerState_CONTAINER_RUNNING {
		if more, err = r.containerDetails(ctx, id); stopped(blameIfStopped(ctx, err, r.containerRuns, id)) || err == nil && more.PID == 0 {
			status, err = r.ownContainer(ctx, id)
		}
	}
	if err == nil && status.GetState() != runtimeapi.ContainerState_CONTAINER_RUNNING && len(status.GetMounts()) > 0 {
		if more, err = r.containerDetails(ctx, id); err != nil {
			_, gone := r.ownContainer(ctx, id)
			err = cmp.Or(gone, err)
		}
	}
	if err != nil {
		return container.Status{}, outcome.Failed(err, "inspect the container")
	}
	who, _ := r.identify(status)
	found := statusOf(status, who, more.PID)
	found.Anonymous = more.shadows(status)
	r.memoryLow.Note(found)
	return r.oomKills.Review(found), nil
}

func (r *Runtime) containerDetails(ctx context.Context, id container.ID) (details, error) {
	reply, err := r.runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: string(id), Verbose: true})
	return detailsOf(reply.GetInfo()), err
}
