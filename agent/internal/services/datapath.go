package services

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

// ErrUnsupported marks a failure that lasts until a person changes the machine.
var ErrUnsupported = errors.New("cannot carry the Service's traffic")

// errNotHere means that a gateway has just ended, or runs out of the agent's sight.
var errNotHere = errors.New("the gateway's process is not among those that the agent sees")

// DataPath makes gateways carry traffic. Calls may overlap, except for two of
// Program on one gateway.
type DataPath interface {
	// Program replaces a gateway's rules in one step. Open TCP connections stay.
	Program(gateway container.SandboxStatus, rules Rules) error
	// Connections returns the endpoint of each open TCP connection through a gateway.
	Connections(gateway container.SandboxStatus) ([]netip.AddrPort, error)
}

// Rules is all that a gateway does.
type Rules struct {
	// ClusterIP is invalid if none is free. Published ports work without it.
	ClusterIP netip.Addr
	Routes    []Route
	// Affinity, unless zero, is how long after its last connection a client keeps its endpoint.
	Affinity time.Duration
}

// Route spreads one port over its endpoints, which are sorted. One that is repeated gets a larger share.
type Route struct {
	Protocol  corev1.Protocol
	Port      uint16
	Endpoints []netip.AddrPort
}

func (r Rules) equal(other Rules) bool {
	return r.ClusterIP == other.ClusterIP && r.Affinity == other.Affinity && slices.EqualFunc(r.Routes, other.Routes, func(a, b Route) bool {
		return a.Protocol == b.Protocol && a.Port == b.Port && slices.Equal(a.Endpoints, b.Endpoints)
	})
}

func (r Rules) sendTo(matches func(netip.AddrPort) bool) bool {
	return slices.ContainsFunc(r.Routes, func(route Route) bool { return slices.ContainsFunc(route.Endpoints, matches) })
}
