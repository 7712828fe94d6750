package dockertools

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"podagent/internal/common/errclass"
	"podagent/internal/runtimes/capabilities"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/peer"
)

var _ capabilities.NetworkCeder = (*Runtime)(nil)

// CededNetwork implements capabilities.NetworkCeder.
func (r *Runtime) CededNetwork(ctx context.Context) (capabilities.CededNetwork, error) {
	return capabilities.CededNetwork{}, r.checkIsLocal(ctx)
}

func (r *Runtime) checkIsLocal(ctx context.Context) error {
	if r.SocketPath() == "" {
		return errclass.Errorf(errors.ErrUnsupported, "Docker is reached over TCP, at %s; name its unix socket in -docker_endpoint", r.engine.endpoint)
	}
	switch info, err := r.engine.info(ctx); {
	case err != nil:
		return outcome.Failed(err, "ask Docker how it is installed")
	case slices.Contains(info.SecurityOptions, "name=rootless"):
		return errclass.Errorf(errors.ErrUnsupported, "Docker is rootless; use an engine that runs as root")
	case strings.HasPrefix(info.OperatingSystem, "Docker Desktop"):
		return errclass.Errorf(errors.ErrUnsupported, "Docker Desktop keeps its containers in a virtual machine; use Docker Engine on this one")
	}
	return peer.CheckNamespaces(ctx, r.SocketPath())
}

// SystemImage implements capabilities.NetworkCeder. It loads the image if that is missing.
func (r *Runtime) SystemImage(ctx context.Context) (string, error) {
	if err := r.base.lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.base.lock.Release(1)
	image, err := r.ensureSandboxImage(ctx)
	return image, outcome.Failed(err, "get the sandbox image")
}

// ReleaseNetwork implements capabilities.NetworkCeder. No new pod gets an address from Docker.
func (r *Runtime) ReleaseNetwork(ctx context.Context, _ []netip.Addr) error {
	return r.RemoveNetwork(ctx)
}
