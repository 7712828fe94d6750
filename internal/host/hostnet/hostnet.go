// Package hostnet tells how this machine is addressed, and which of its ports are free.
package hostnet

import (
	"context"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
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

// Addresses returns those of all interfaces, or none if they cannot be read.
func Addresses() (all []netip.Addr) {
	attached, _ := net.InterfaceAddrs()
	for _, address := range attached {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			all = append(all, prefix.Addr())
		}
	}
	return all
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

// TryBind binds a host port, and lets it go at once. It passes over SCTP.
func TryBind(ctx context.Context, port container.PortMapping) error {
	address := net.JoinHostPort(port.HostIP, strconv.Itoa(int(port.HostPort)))
	var (
		config net.ListenConfig
		socket io.Closer
		err    error
	)
	switch port.Protocol {
	case corev1.ProtocolTCP:
		socket, err = config.Listen(ctx, "tcp", address)
	case corev1.ProtocolUDP:
		socket, err = config.ListenPacket(ctx, "udp", address)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return socket.Close()
}
