// Package fakenet is an in-memory pod network for tests. Like the kernel, it outlives
// the agents that use it. It starts no goroutine, so it works in a testing/synctest bubble.
package fakenet

import (
	"net/netip"
	"sync"
	"time"

	"podagent/agent/container/fake"
	"podagent/agent/internal/network"
	"podagent/agent/internal/network/netd"
	"podagent/internal/podnet"
	"podagent/internal/runtimes/capabilities"
)

// Runtime is the fake runtime on a machine where the agent runs the network.
type Runtime struct {
	*fake.Runtime
	Net *Network
}

var _ network.Simulator = (*Runtime)(nil)

// Wrap gives a runtime a machine that has no pod network yet.
func Wrap(runtime *fake.Runtime) *Runtime {
	return &Runtime{runtime, &Network{runtime: runtime, calls: map[Method]int{}}}
}

// NetworkHost implements network.Simulator.
func (r *Runtime) NetworkHost() network.Host {
	n := r.Net
	return network.Host{
		Ceder: ceder{n}, Path: path{n}, Daemon: daemon{n}, Patrol: n.Patrol,
		Rehearse:      func() error { return n.enter(Rehearse) },
		ConnectionsIn: func(podnet.Sandbox) ([]netip.AddrPort, error) { return n.connections(ConnectionsIn) },
	}
}

// Network is what a test sees of it. Set its fields only while no agent runs.
type Network struct {
	// Patrol is zero unless a test sets it, since hours of virtual time would not be cheap.
	Patrol time.Duration
	// Ceded is what the runtime says of its own network.
	Ceded capabilities.CededNetwork
	// Taken holds the subnets that something else on the machine uses.
	Taken []netip.Prefix

	runtime *fake.Runtime

	// mu is never held in a call of the runtime, so the runtime's watcher may ask the Network.
	mu        sync.Mutex
	intercept func(Method) error
	calls     map[Method]int
	kernel
	// config is on the disk, and so outlasts a reboot.
	config     netd.Config
	dnsFailure error
	dnsStarts  int
	kept       []netip.Addr
}

// kernel is what a reboot clears.
type kernel struct {
	subnet podnet.Subnet
	links  map[netip.Addr]podnet.Sandbox
	rules  podnet.Rules
	// flushed has the rules that Mend is to put back, and cut the links that it is to report.
	flushed *podnet.Rules
	cut     []netip.Addr
	open    []netip.AddrPort
	dnsRuns bool
}

// Method names something that the agent calls.
type Method string

// Those of podnet.Path, network.Daemon, network.Host and capabilities.NetworkCeder.
const (
	Open        Method = "Open"
	Connect     Method = "Connect"
	Disconnect  Method = "Disconnect"
	Program     Method = "Program"
	Mend        Method = "Mend"
	Connections Method = "Connections"
	Close       Method = "Close"

	Configure Method = "Configure"
	Remove    Method = "Remove"
	Sync      Method = "Sync"

	Rehearse       Method = "Rehearse"
	ConnectionsIn  Method = "ConnectionsIn"
	CededNetwork   Method = "CededNetwork"
	SystemImage    Method = "SystemImage"
	ReleaseNetwork Method = "ReleaseNetwork"
)

func (n *Network) enter(method Method) error {
	n.mu.Lock()
	n.calls[method]++
	intercept := n.intercept
	n.mu.Unlock()
	if intercept == nil {
		return nil
	}
	return intercept(method)
}

// call does nothing if the method is made to fail.
func (n *Network) call(method Method, do func()) error {
	err := n.enter(method)
	if err == nil {
		n.locked(do)
	}
	return err
}

func (n *Network) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

func read[T any](n *Network, field *T) T {
	n.mu.Lock()
	defer n.mu.Unlock()
	return *field
}
