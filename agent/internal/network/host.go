package network

import (
	"context"
	"net/netip"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/network/netd"
	"podagent/internal/podnet"
	"podagent/internal/runtimes/capabilities"
)

// patrolEvery leaves time to put the rules back within a second.
const patrolEvery = 500 * time.Millisecond

// Daemon runs the DNS server, which also holds the published ports.
type Daemon interface {
	// Configure has it run, and go by config. Remove ends it. Neither waits.
	Configure(config netd.Config) error
	Remove()
	// Configured returns what an earlier agent left it with.
	Configured() netd.Config
	// State names the instance that runs, if any, and else may say why none can.
	State() (instance string, failure error)
	// Sync returns nil once it answers, and has taken in the config.
	Sync(ctx context.Context) error
}

// Host is what the network is made with. Its zero value is a runtime that keeps its network to itself.
type Host struct {
	Ceder  capabilities.NetworkCeder
	Path   podnet.Path
	Daemon Daemon
	// ConnectionsIn is as in podnet.
	ConnectionsIn func(podnet.Sandbox) ([]netip.AddrPort, error)
	// Rehearse says why this process cannot use Path.
	Rehearse func() error
	// Patrol, unless zero, is how often the host's rules and resolver are looked at.
	Patrol time.Duration
}

// Simulator is a runtime that brings a Host of its own, in tests.
type Simulator interface{ NetworkHost() Host }

// HostOf returns that of the agent with a root directory. It has no Daemon, unless it is simulated.
func HostOf(runtime container.Runtime, rootDir string, local bool) Host {
	if simulator, is := runtime.(Simulator); is {
		return simulator.NetworkHost()
	}
	if ceder, cedes := runtime.(capabilities.NetworkCeder); cedes && local {
		return Host{Ceder: ceder, Path: podnet.NewKernel(rootDir), ConnectionsIn: podnet.ConnectionsIn, Rehearse: podnet.Rehearse, Patrol: patrolEvery}
	}
	return Host{}
}
