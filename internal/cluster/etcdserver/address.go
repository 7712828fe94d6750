package etcdserver

import (
	"net/netip"

	"podagent/internal/host/hostnet"
	"podagent/internal/httpapi/certs"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// machineAddress prefers an IPv4 address on the interface of the default route, since others may be Docker's bridges.
func machineAddress() netip.Addr {
	for _, text := range append([]string{hostnet.PrimaryIP()}, certs.InterfaceAddresses()...) {
		if address, err := netip.ParseAddr(text); err == nil && address.Is4() {
			return address
		}
	}
	return loopback
}
