package etcdserver

import (
	"net"
	"net/netip"

	"podagent/internal/hostnet"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// machineAddress prefers an IPv4 address on the interface of the default route, since others may be Docker's bridges.
func machineAddress() netip.Addr {
	if address, err := netip.ParseAddr(hostnet.PrimaryIP()); err == nil {
		return address
	}
	all, _ := net.InterfaceAddrs()
	for _, address := range all {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() {
			return prefix.Addr()
		}
	}
	return loopback
}
