package dockertools

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"sync/atomic"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/client"
	"golang.org/x/sync/semaphore"

	"podagent/agent/container"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/sandboximage"
)

// sandboxBase is what must exist in the engine before a sandbox can run.
type sandboxBase struct {
	image string
	// networkID is empty until a sandbox needs the engine's network.
	networkID string
}

type sandboxBaseCache struct {
	// Engines before 25 make two networks of one name when asked twice at once.
	lock    *semaphore.Weighted
	current *sandboxBase
	// preferred is the subnet to ask for when the network has to be made.
	preferred atomic.Pointer[netip.Prefix]
}

// sandboxBase returns the remembered base. If there is none, or it is the one
// that the caller doubts, it asks the engine and makes what is missing.
func (r *Runtime) sandboxBase(ctx context.Context, doubted *sandboxBase, withNetwork bool) (*sandboxBase, error) {
	if err := r.base.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.base.lock.Release(1)
	if known := r.base.current; known != nil && known != doubted && (known.networkID != "" || !withNetwork) {
		return known, nil
	}
	image, err := r.ensureSandboxImage(ctx)
	if err != nil {
		return nil, err
	}
	var networkID string
	if withNetwork {
		if networkID, err = r.ensureNetwork(ctx); err != nil {
			return nil, outcome.Failed(err, "make the pod network %s", networkName(r.owner))
		}
	}
	r.base.current = &sandboxBase{image: image, networkID: networkID}
	return r.base.current, nil
}

func (r *Runtime) ensureSandboxImage(ctx context.Context) (string, error) {
	if r.sandboxImage != "" {
		_, err := r.ImageStatus(ctx, r.sandboxImage)
		if errors.Is(err, container.ErrNotFound) {
			err = r.PullImage(ctx, r.sandboxImage, nil, nil)
		}
		return r.sandboxImage, err
	}

	server, err := ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) (types.Version, error) {
		return docker.ServerVersion(ctx)
	})
	if err != nil {
		return "", err
	}
	image, err := sandboximage.Reference(server.Arch)
	if err != nil {
		return "", err
	}
	if _, err = r.ImageStatus(ctx, image); errors.Is(err, container.ErrNotFound) {
		err = outcome.Failed(r.loadSandboxImage(ctx, server.Arch), "load image %s", image)
	}
	return image, err
}

func (r *Runtime) loadSandboxImage(ctx context.Context, arch string) error {
	var archive bytes.Buffer
	if err := sandboximage.WriteTar(&archive, arch); err != nil {
		return err
	}
	return r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
		response, err := docker.ImageLoad(ctx, bytes.NewReader(archive.Bytes()), client.ImageLoadWithQuiet(true))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return readMessages(response.Body, func(streamMessage) {})
	})
}
