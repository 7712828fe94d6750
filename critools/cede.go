package critools

import (
	"context"
	"net/netip"
	"runtime"

	"podagent/internal/runtimes/capabilities"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/peer"
	"podagent/internal/runtimes/sandboximage"
)

var _ capabilities.NetworkCeder = (*Runtime)(nil)

// CededNetwork implements capabilities.NetworkCeder. The answer changes when somebody adds or replaces a network.
func (r *Runtime) CededNetwork(ctx context.Context) (capabilities.CededNetwork, error) {
	host, err := r.readConfig(ctx)
	if err != nil {
		return capabilities.CededNetwork{}, outcome.Failed(err, "ask the runtime for its network")
	}
	if err := peer.CheckNamespaces(ctx, r.socket); err != nil || host.network.IsOwn() {
		return capabilities.CededNetwork{}, err
	}
	return capabilities.CededNetwork{Foreign: true, Subnet: r.subnetOf(host), Masquerade: host.network != nil && host.network.Masquerades()}, nil
}

// SystemImage implements capabilities.NetworkCeder.
func (r *Runtime) SystemImage(ctx context.Context) (string, error) {
	host, err := r.readConfig(ctx)
	if err != nil {
		return "", outcome.Failed(err, "find the sandbox image")
	}
	image, err := r.sandboxImage(ctx, host)
	if err == nil {
		return image, nil
	}
	// containerd 2 cannot be asked behind a proxy, or once its file has been edited.
	if own, ownErr := sandboximage.Reference(runtime.GOARCH); ownErr == nil {
		if _, absent := r.ImageStatus(ctx, own); absent == nil {
			return own, nil
		}
	}
	return "", outcome.Failed(err, "find the sandbox image")
}

// ReleaseNetwork implements capabilities.NetworkCeder.
func (r *Runtime) ReleaseNetwork(ctx context.Context, clusterIPs []netip.Addr) error {
	host, err := r.readConfig(ctx)
	if err == nil && host.network != nil {
		err = host.network.Release(clusterIPs)
	}
	return outcome.Failed(err, "free the addresses that were kept for Services")
}
