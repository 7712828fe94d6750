package fakenet

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"podagent/agent/container"
	"podagent/internal/podnet"
)

// path implements podnet.Path.
type path struct{ n *Network }

func (p path) Open(preference podnet.Preference) (podnet.Opened, error) {
	n := p.n
	if err := n.enter(Open); err != nil {
		return podnet.Opened{}, err
	}
	if subnet := n.Subnet(); subnet.IsValid() {
		return podnet.Opened{Subnet: subnet, Found: true, Linked: n.Linked()}, nil
	}
	candidates := []netip.Prefix{preference.Stored, netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("10.245.0.0/16")}
	if preference.Required.IsValid() {
		candidates = []netip.Prefix{preference.Required}
	}
	for _, prefix := range candidates {
		if prefix.IsValid() && !slices.ContainsFunc(slices.Concat(n.Taken, preference.Avoid), prefix.Overlaps) {
			n.locked(func() { n.subnet, n.links = podnet.Subnet{Prefix: prefix}, map[netip.Addr]podnet.Sandbox{} })
			return podnet.Opened{Subnet: n.Subnet()}, nil
		}
	}
	return podnet.Opened{}, fmt.Errorf("cannot make the pod network: %v is in use", candidates)
}

var errNoNetwork = errors.New("there is no pod network")

func linkName(address netip.Addr) string { return "veth-" + address.String() }

func (p path) Connect(sandbox podnet.Sandbox) (string, error) {
	n, name := p.n, linkName(sandbox.Address)
	switch err := n.enter(Connect); {
	case errors.Is(err, podnet.ErrBypassed):
		return "", err
	case err != nil, sandbox.PID == 0 && sandbox.Namespace == "":
		return name, err
	case !n.runs(sandbox):
		return name, fmt.Errorf("the sandbox %s has ended", sandbox.ID)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.subnet.IsValid() {
		return name, errNoNetwork
	}
	n.links[sandbox.Address] = sandbox
	return name, nil
}

// runs is false once a sandbox's namespace, and so its link, has gone.
func (n *Network) runs(sandbox podnet.Sandbox) bool {
	instance, _ := n.runtime.Instance(container.ID(sandbox.ID))
	return instance.State == container.StateRunning
}

func (p path) Disconnect(address netip.Addr) error {
	return p.n.call(Disconnect, func() { delete(p.n.links, address) })
}

func (p path) Program(rules podnet.Rules) error {
	n := p.n
	if err := n.enter(Program); err != nil {
		return err
	}
	fronts := map[podnet.Front]bool{}
	for _, route := range rules.Routes {
		if fronts[route.Front] || !slices.IsSortedFunc(route.Endpoints, netip.AddrPort.Compare) {
			return fmt.Errorf("the route %v is given twice, or is not sorted", route)
		}
		fronts[route.Front] = true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.subnet.IsValid() {
		return errNoNetwork
	}
	n.rules, n.flushed = rules, nil
	return nil
}

func (p path) Mend() (restored []string, lost []netip.Addr, err error) {
	n := p.n
	err = n.call(Mend, func() {
		if n.flushed != nil {
			n.rules, n.flushed, restored = *n.flushed, nil, []string{"the table"}
		}
		lost, n.cut = n.cut, nil
	})
	return restored, lost, err
}

func (p path) Connections() ([]netip.AddrPort, error) { return p.n.connections(Connections) }

func (n *Network) connections(method Method) (open []netip.AddrPort, err error) {
	err = n.call(method, func() { open = n.open })
	return open, err
}

func (p path) Close() error {
	return p.n.call(Close, func() { p.n.kernel = kernel{dnsRuns: p.n.dnsRuns} })
}

func (p path) Exists() bool { return p.n.Subnet().IsValid() }

// Linked returns the addresses that have a link, sorted. It uses the runtime.
func (n *Network) Linked() []netip.Addr {
	var links map[netip.Addr]podnet.Sandbox
	n.locked(func() { links = maps.Clone(n.links) })
	maps.DeleteFunc(links, func(_ netip.Addr, sandbox podnet.Sandbox) bool { return !n.runs(sandbox) })
	return slices.SortedFunc(maps.Keys(links), netip.Addr.Compare)
}
