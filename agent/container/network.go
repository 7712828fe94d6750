package container

import (
	"encoding/binary"
	"net"
	"net/netip"
)

const mostServiceAddresses = 1024

// ServiceAddresses returns the top of an IPv4 pod subnet, which is kept for
// Services, from the highest address down.
func ServiceAddresses(subnet netip.Prefix) []netip.Addr {
	hostMask := ^uint32(0) >> subnet.Bits()
	broadcast := binary.BigEndian.Uint32(subnet.Addr().AsSlice()) | hostMask
	addresses := make([]netip.Addr, min(hostMask/4, mostServiceAddresses))
	for i := range addresses {
		var bytes [4]byte
		binary.BigEndian.PutUint32(bytes[:], broadcast-1-uint32(i))
		addresses[i] = netip.AddrFrom4(bytes)
	}
	return addresses
}

// Overlaps reports whether two mappings want the same port of the host.
func (p PortMapping) Overlaps(other PortMapping) bool {
	everywhere := func(ip string) bool { return ip == "" || net.ParseIP(ip).IsUnspecified() }
	return other.HostPort == p.HostPort && other.Protocol == p.Protocol &&
		(everywhere(p.HostIP) || everywhere(other.HostIP) || net.ParseIP(p.HostIP).Equal(net.ParseIP(other.HostIP)))
}
