// Package podnet is the pod network in the kernel: a routed veth for each pod, and
// one nftables table on the host for Services, published ports and policies.
package podnet

import (
	"errors"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var (
	// ErrUnsupported marks a failure that lasts until a person changes the machine.
	ErrUnsupported = errors.New("the agent cannot run the pod network")
	// ErrBypassed is for a sandbox whose traffic does not pass the host, as on macvlan.
	ErrBypassed = errors.New("the runtime's network does not lead through this machine")
)

// Path is what carries one agent's traffic. Only calls of Connect and Connections may overlap with others.
type Path interface {
	// Open makes the network, or takes up the one that is there.
	Open(Preference) (Opened, error)
	// Connect joins a sandbox, and returns the name of the host's link to it. It is safe to repeat.
	Connect(Sandbox) (link string, err error)
	// Disconnect deletes the link of an address, if the end of its sandbox has not.
	Disconnect(netip.Addr) error
	// Program replaces the rules in one step. Open TCP connections stay.
	Program(Rules) error
	// Mend puts back what somebody has removed of the last rules, and names it.
	// lost holds the pods that need Connect again.
	Mend() (restored []string, lost []netip.Addr, err error)
	// Connections returns the endpoint of each open TCP connection that a route has taken.
	Connections() ([]netip.AddrPort, error)
	// Close removes the network and every rule.
	Close() error
	// Exists reports whether there is a network. It needs no privilege.
	Exists() bool
}

// Preference says which subnet a network gets if it has to be made.
type Preference struct {
	// Required, if valid, is the only one allowed. Otherwise Stored is taken if it is free.
	Required, Stored netip.Prefix
	// Avoid holds what is in use, though the host may have no route to it yet.
	Avoid []netip.Prefix
}

// Opened is a network that exists.
type Opened struct {
	Subnet Subnet
	// Found is set if it was there already, and Linked then has the addresses that have a link.
	Found  bool
	Linked []netip.Addr
}

// Sandbox is a network namespace to connect.
type Sandbox struct {
	ID string
	// PID, or else Namespace as a path, leads to it. With neither, Connect only names its link.
	PID       int
	Namespace string
	Address   netip.Addr
	// Foreign says that the runtime has given it that address on a network of its own.
	Foreign bool
	// Sysctls are those of its interface.
	Sysctls []corev1.Sysctl
}

// Rules is all that the table does. Nothing in it may be changed once it is given to Program.
type Rules struct {
	Pods []Pod
	// ClusterIPs answer pings, and refuse what no route takes.
	ClusterIPs []netip.Addr
	// Routes have distinct fronts.
	Routes     []Route
	Isolations []Isolation
	// Handover holds the cluster IPs that a container of an earlier release still has open connections on.
	Handover []netip.Addr
}

// Pod is a connected sandbox. One that is left out can send nothing.
type Pod struct {
	Address netip.Addr
	Link    string
	// Masquerade gives what it sends to other machines the host's address.
	Masquerade bool
}

// Front is what a client connects to.
type Front struct {
	// Address is invalid for every address of the host.
	Address  netip.Addr
	Protocol corev1.Protocol
	Port     uint16
}

// Route spreads new connections to a front over its endpoints, and with none refuses them.
type Route struct {
	Front
	// Sources, unless nil, holds the only clients that it admits, beside the host.
	Sources []AddressRange
	// Endpoints is sorted. One that is repeated gets a larger share.
	Endpoints []netip.AddrPort
	// Affinity, unless zero, is how long after its last connection a client keeps its endpoint.
	Affinity time.Duration
	// Group names the Service's port or the host port that it is for. Routes of one group share their affinity.
	Group string
}

// Direction is as seen from a pod.
type Direction string

const (
	Ingress Direction = "ingress"
	Egress  Direction = "egress"
)

// Isolation drops a pod's new connections in one direction, but for those allowed. The host
// reaches every pod, and a pod itself. Peers and ports are those that a route has led to,
// except that the DNS server is Subnet.DNS at port 53, and an IPv6 client is Subnet.Relay.
type Isolation struct {
	Address   netip.Addr
	Direction Direction
	Allowed   []Allowance
}

// Allowance lets connections with any of Peers pass, on any of Ports.
type Allowance struct {
	// Peers is not empty, and is as Merge returns it.
	Peers []AddressRange
	// Ports is empty for all of every protocol.
	Ports []PortRange
}

// PortRange includes both its ends.
type PortRange struct {
	Protocol    corev1.Protocol
	First, Last uint16
}
