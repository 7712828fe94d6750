// Package hostnet tells how this machine is addressed.
package hostnet

import (
	"math"
	"net"
	"os"
	"strconv"
	"strings"
)

// Loopback stands in for the address of a machine that has none.
const Loopback = "127.0.0.1"

// PrimaryIP returns the IPv4 address of the interface that has the default
// route, or nothing on a machine without one.
func PrimaryIP() string {
	routes, err := os.ReadFile("/proc/net/route")
	if err != nil {
		return ""
	}
	name := defaultInterface(string(routes))
	if name == "" {
		return ""
	}
	link, err := net.InterfaceByName(name)
	if err != nil {
		return ""
	}
	addresses, _ := link.Addrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return ""
}

func defaultInterface(routes string) string {
	const name, destination, metric, mask = 0, 1, 6, 7
	best, lowest := "", math.MaxInt
	for line := range strings.Lines(routes) {
		columns := strings.Fields(line)
		if len(columns) <= mask || columns[destination] != "00000000" || columns[mask] != "00000000" {
			continue
		}
		if cost, err := strconv.Atoi(columns[metric]); err == nil && cost < lowest {
			best, lowest = columns[name], cost
		}
	}
	return best
}
