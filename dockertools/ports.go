package dockertools

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

func portBindings(ports []container.PortMapping) (nat.PortSet, nat.PortMap) {
	exposed, bindings := nat.PortSet{}, nat.PortMap{}
	for _, mapping := range ports {
		port := nat.Port(fmt.Sprintf("%d/%s", mapping.ContainerPort, protocolOf(mapping)))
		exposed[port] = struct{}{}
		// Docker would publish a host port of zero on a random one.
		if mapping.HostPort != 0 {
			bindings[port] = append(bindings[port], nat.PortBinding{HostIP: mapping.HostIP, HostPort: strconv.Itoa(int(mapping.HostPort))})
		}
	}
	return exposed, bindings
}

// formatHostPorts writes the value of labelHostPorts, such as ":80/tcp,127.0.0.1:53/udp".
func formatHostPorts(ports []container.PortMapping) string {
	entries := make([]string, len(ports))
	for i, mapping := range ports {
		number := strconv.Itoa(int(cmp.Or(mapping.HostPort, mapping.ContainerPort)))
		entries[i] = net.JoinHostPort(mapping.HostIP, number) + "/" + protocolOf(mapping)
	}
	return strings.Join(entries, ",")
}

// parseHostPorts gives that value the form of published ports in a listing.
func parseHostPorts(label string) (ports []dockercontainer.Port) {
	for entry := range strings.SplitSeq(label, ",") {
		address, protocol, _ := strings.Cut(entry, "/")
		ip, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err == nil {
			ports = append(ports, dockercontainer.Port{IP: ip, PublicPort: uint16(number), PrivatePort: uint16(number), Type: protocol})
		}
	}
	return ports
}

func protocolOf(mapping container.PortMapping) string {
	return strings.ToLower(string(cmp.Or(mapping.Protocol, corev1.ProtocolTCP)))
}
