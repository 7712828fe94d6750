package fake

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
)

// PodNetwork implements container.Runtime.
func (r *Runtime) PodNetwork(ctx context.Context, preferred netip.Prefix) (netip.Prefix, error) {
	if err := r.enter(ctx, Call{Method: "PodNetwork"}); err != nil {
		return netip.Prefix{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.network(preferred), nil
}

func (r *Runtime) network(preferred netip.Prefix) netip.Prefix {
	if r.subnet.IsValid() {
		return r.subnet
	}
	r.subnet = preferred.Masked()
	for next := byte(0); !r.subnet.Addr().Is4() || slices.ContainsFunc(r.subnets, r.subnet.Overlaps); next++ {
		r.subnet = netip.PrefixFrom(netip.AddrFrom4([4]byte{10, next}), 16)
	}
	r.subnets = append(r.subnets, r.subnet)
	return r.subnet
}

// newAddress is for the instance that was added last.
func (r *Runtime) newAddress() string {
	address := r.network(netip.Prefix{}).Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+uint32(r.serial))
	return netip.AddrFrom4(address).String()
}
