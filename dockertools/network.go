package dockertools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
)

// PodNetwork implements container.Runtime.
func (r *Runtime) PodNetwork(ctx context.Context, preferred netip.Prefix) (netip.Prefix, error) {
	if preferred.IsValid() && preferred.Addr().Is4() {
		r.base.preferred.Store(new(preferred.Masked()))
	}
	subnet, err := r.podNetwork(ctx)
	if err == nil {
		// The first caller has no preference yet, and its Services now settle here.
		r.base.preferred.CompareAndSwap(nil, &subnet)
	}
	return subnet, outcome.Failed(err, "find the subnet of the pod network %s", networkName(r.owner))
}

func (r *Runtime) podNetwork(ctx context.Context) (subnet netip.Prefix, err error) {
	if err := r.base.lock.Acquire(ctx, 1); err != nil {
		return subnet, err
	}
	defer r.base.lock.Release(1)
	id, err := r.ensureNetwork(ctx)
	if err != nil {
		return subnet, err
	}
	found, err := ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) (network.Inspect, error) {
		return docker.NetworkInspect(ctx, id, network.InspectOptions{})
	})
	for _, pool := range found.IPAM.Config {
		if prefix, invalid := netip.ParsePrefix(pool.Subnet); invalid == nil && prefix.Addr().Is4() {
			return prefix.Masked(), err
		}
	}
	return subnet, cmp.Or(err, errors.New("it has no IPv4 addresses"))
}

func (r *Runtime) ensureNetwork(ctx context.Context) (id string, err error) {
	ids, err := r.ownNetworks(ctx)
	if err != nil {
		return "", err
	}
	if len(ids) > 0 {
		return slices.Min(ids), nil
	}
	if subnet := r.base.preferred.Load(); subnet != nil && !r.hostUses(*subnet) {
		id, err = r.createNetwork(ctx, &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet.String()}}})
		// Engines differ in how they say that a subnet is taken.
		if err == nil || ctx.Err() != nil || errors.Is(err, container.ErrUnavailable) {
			return id, err
		}
	}
	return r.createNetwork(ctx, nil)
}

// hostUses makes a check that the engine makes only of subnets that it picks
// itself. Without it, a machine that has moved could lose its LAN to the pods.
func (r *Runtime) hostUses(subnet netip.Prefix) bool {
	if r.SocketPath() == "" {
		return false
	}
	addresses, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(addresses, func(address net.Addr) bool {
		prefix, err := netip.ParsePrefix(address.String())
		return err == nil && prefix.Overlaps(subnet)
	})
}

func (r *Runtime) createNetwork(ctx context.Context, ipam *network.IPAM) (id string, err error) {
	err = r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
		created, err := docker.NetworkCreate(ctx, networkName(r.owner), network.CreateOptions{
			Driver: network.NetworkBridge,
			IPAM:   ipam,
			Labels: map[string]string{labels.Owner: r.owner, labels.Format: labels.FormatVersion},
		})
		id = created.ID
		return err
	})
	if cerrdefs.IsConflict(err) {
		err = fmt.Errorf("%w; if it lacks the label %s, remove it", err, labels.Owner)
	}
	return id, err
}

// ownNetworks finds more than one only after a create timed out on an old engine.
func (r *Runtime) ownNetworks(ctx context.Context) (ids []string, err error) {
	err = r.engine.query(ctx, func(ctx context.Context, docker *client.Client) error {
		networks, err := docker.NetworkList(ctx, network.ListOptions{Filters: r.ownerFilter()})
		for _, found := range networks {
			if found.Name == networkName(r.owner) {
				ids = append(ids, found.ID)
			}
		}
		return err
	})
	return ids, err
}

// Network returns the name of the pod network, or "" if it does not exist.
func (r *Runtime) Network(ctx context.Context) (string, error) {
	ids, err := r.ownNetworks(ctx)
	if len(ids) == 0 {
		return "", outcome.Failed(err, "find the pod network")
	}
	return networkName(r.owner), nil
}

// NetworkUsers returns the sorted names of the containers that run on the pod
// network, whoever owns them.
func (r *Runtime) NetworkUsers(ctx context.Context) (names []string, err error) {
	users, err := r.listRunning(ctx, filters.NewArgs(filters.Arg("network", networkName(r.owner))))
	for _, user := range users {
		name := user.ID
		if len(user.Names) > 0 {
			name = strings.TrimPrefix(user.Names[0], "/")
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names, outcome.Failed(err, "list the containers on the pod network %s", networkName(r.owner))
}

// RemoveNetwork deletes the pod network. One that is absent or still in use is
// no error. The next sandbox that needs it makes it again.
func (r *Runtime) RemoveNetwork(ctx context.Context) error {
	if err := r.base.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.base.lock.Release(1)
	if known := r.base.current; known != nil && known.networkID != "" {
		r.base.current = nil
	}
	ids, err := r.ownNetworks(ctx)
	for _, id := range ids {
		err = errors.Join(err, r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
			err := docker.NetworkRemove(ctx, id)
			// A network in use is a 403 or a 409, depending on the engine.
			if cerrdefs.IsNotFound(err) || cerrdefs.IsPermissionDenied(err) || cerrdefs.IsConflict(err) {
				return nil
			}
			return err
		}))
	}
	return outcome.Failed(err, "remove the pod network %s", networkName(r.owner))
}
