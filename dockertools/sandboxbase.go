package dockertools

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"sync/atomic"

	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/sandboximage"
)

// sandboxBase is what must exist in the engine before a sandbox can run.
type sandboxBase struct {
	image     string
	networkID string
}

type sandboxBaseCache struct {
	// turn is a lock that a waiter can give up on. Engines before 25 make two
	// networks of one name when asked twice at once.
	turn    chan struct{}
	current *sandboxBase
	// preferred is the subnet to ask for when the network has to be made.
	preferred atomic.Pointer[netip.Prefix]
}

func (c *sandboxBaseCache) lock(ctx context.Context) error {
	select {
	case c.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *sandboxBaseCache) unlock() { <-c.turn }

// sandboxBase returns the remembered base. If there is none, or it is the one
// that the caller doubts, it asks the engine and makes what is missing.
func (r *Runtime) sandboxBase(ctx context.Context, doubted *sandboxBase) (*sandboxBase, error) {
	if err := r.base.lock(ctx); err != nil {
		return nil, err
	}
	defer r.base.unlock()
	if r.base.current != nil && r.base.current != doubted {
		return r.base.current, nil
	}
	image, err := r.ensureSandboxImage(ctx)
	if err != nil {
		return nil, err
	}
	networkID, err := r.ensureNetwork(ctx)
	if err != nil {
		return nil, failed(err, "make the pod network %s", networkName(r.owner))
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

	var arch string
	err := r.engine.query(ctx, func(ctx context.Context, docker *client.Client) error {
		server, err := docker.ServerVersion(ctx)
		arch = server.Arch
		return err
	})
	if err != nil {
		return "", err
	}
	image, err := sandboximage.Reference(arch)
	if err != nil {
		return "", err
	}
	if _, err = r.ImageStatus(ctx, image); errors.Is(err, container.ErrNotFound) {
		err = failed(r.loadSandboxImage(ctx, arch), "load image %s", image)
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
