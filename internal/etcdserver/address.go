package etcdserver

import (
	"net"
	"net/netip"
	"os"
	"strings"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// machineAddress prefers an IPv4 address on the interface of the default route, since others may be Docker's bridges.
func machineAddress() netip.Addr {
	var addresses []net.Addr
	routes, _ := os.ReadFile("/proc/net/route")
	if device, err := net.InterfaceByName(defaultInterface(string(routes))); err == nil {
		addresses, _ = device.Addrs()
	}
	all, _ := net.InterfaceAddrs()
	for _, address := range append(addresses, all...) {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() {
			return prefix.Addr()
		}
	}
	return loopback
}

// defaultInterface reads the format of /proc/net/route, which lists the best route first.
func defaultInterface(routes string) string {
	const maskField = 7
	for line := range strings.Lines(routes) {
		if fields := strings.Fields(line); len(fields) > maskField && fields[maskField] == "00000000" {
			return fields[0]
		}
	}
	return ""
}
