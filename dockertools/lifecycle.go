package dockertools

import (
	"context"
	"errors"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/golang/glog"

	"podagent/agent/container"
	"podagent/internal/common/backoff"
	"podagent/internal/runtimes/execkill"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
)

const (
	// tidyTimeout is how long a call may outlast its context to leave nothing behind.
	tidyTimeout        = 5 * time.Second
	removePollInterval = 50 * time.Millisecond
)

// The steps in this file serve sandboxes and containers alike. Their callers
// have checked ownership.

func (r *Runtime) create(ctx context.Context, b createRequest) (container.ID, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	// The engine finishes a create whose caller has left, so wait a little for
	// the ID with which to undo it.
	patient, cancel := backoff.Outlast(ctx, tidyTimeout)
	defer cancel()

	name := newName(b.identity)
	var created dockercontainer.CreateResponse
	err := r.engine.change(patient, func(ctx context.Context, docker *client.Client) (err error) {
		host, endpoints := b.inVersion(docker.ClientVersion())
		created, err = docker.ContainerCreate(ctx, b.config, host, endpoints, nil, name)
		return err
	})
	if err != nil {
		if errors.Is(err, container.ErrUnavailable) {
			r.discard(ctx, container.ID(name))
		}
		return "", err
	}

	id := container.ID(created.ID)
	if err = ctx.Err(); err == nil && len(created.Warnings) > 0 {
		glog.Warningf("Docker warns about container %s: %q", name, created.Warnings)
		err = r.checkLimits(ctx, id, b)
	}
	if err != nil {
		r.discard(ctx, id)
		return "", err
	}
	r.known.Put(id, knownContainer{role: b.identity.Role, phase: phaseCreated})
	return id, nil
}

// checkLimits reads back what the engine kept. It drops a limit that the kernel
// lacks with only a warning, but warns of harmless things too.
func (r *Runtime) checkLimits(ctx context.Context, id container.ID, b createRequest) error {
	found, err := r.inspect(ctx, b.identity.Role, id)
	if err != nil {
		return err
	}
	return droppedLimit(b.host.Resources, found.HostConfig.Resources)
}

// discard removes what a failed call made, given its ID or its name. If that
// fails too, the leftover has its labels and shows in the next listing.
func (r *Runtime) discard(ctx context.Context, id container.ID) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(tidyTimeout, r.engine.changeTimeout))
	defer cancel()
	if err := r.remove(ctx, id); err != nil {
		glog.V(1).Infof("Cannot remove unfinished container %s: %v", id, err)
	}
}

func (r *Runtime) start(ctx context.Context, kind labels.Role, id container.ID) error {
	r.known.Put(id, knownContainer{role: kind})
	return r.starter.change(ctx, func(ctx context.Context, docker *client.Client) error {
		return docker.ContainerStart(ctx, string(id), dockercontainer.StartOptions{})
	})
}

// kill returns once id has exited. It need not be running, or exist.
func (r *Runtime) kill(ctx context.Context, id container.ID) error {
	err := r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
		return docker.ContainerKill(ctx, string(id), "KILL")
	})
	return r.unlessStopped(ctx, id, err)
}

// unlessStopped drops the error of a stop or kill whose aim is met all the same.
func (r *Runtime) unlessStopped(ctx context.Context, id container.ID, err error) error {
	if err == nil {
		// The engine answers before its listing shows the exit. An inspect waits for that.
		_, _ = r.inspect(ctx, roleEither, id)
	}
	if outcome.IgnoreNotFound(err) == nil {
		return nil
	}
	if err = r.blameIfStopped(ctx, roleEither, id, err); errors.Is(err, container.ErrNotRunning) {
		return nil
	}
	return outcome.IgnoreNotFound(err)
}

// remove returns once id is gone.
func (r *Runtime) remove(ctx context.Context, id container.ID) error {
	err := r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
		for {
			err := docker.ContainerRemove(ctx, string(id), dockercontainer.RemoveOptions{Force: true, RemoveVolumes: true})
			// A conflict means that another removal is under way, and that one may fail.
			if !cerrdefs.IsConflict(err) || !backoff.Sleep(ctx, removePollInterval) {
				return err
			}
		}
	})
	if err = outcome.IgnoreNotFound(err); err == nil {
		r.endHalfStarted(id)
		r.known.Delete(id)
	}
	return err
}

// endHalfStarted kills the process that an engine leaves when it dies in the
// middle of a start. That process keeps its sandbox's interface on the pod
// network, where it takes the traffic of the next pod to get the address.
func (r *Runtime) endHalfStarted(removed container.ID) {
	if known, _ := r.known.Get(removed); known.phase != phaseMayRun || !isHex(string(removed), idLength) {
		return
	}
	if err := execkill.KillAll(execkill.InCgroupOf(removed)); err != nil {
		glog.Warningf("Cannot end what is left of container %.12s: %v", removed, err)
	}
}
