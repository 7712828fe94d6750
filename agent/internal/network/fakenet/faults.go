package fakenet

import (
	"net/netip"

	"podagent/internal/podnet"
)

// Intercept sets a function that runs, unlocked, before every call, and may block it or fail it. Nil clears it.
func (n *Network) Intercept(intercept func(Method) error) {
	n.locked(func() { n.intercept = intercept })
}

// Before is Intercept for one method.
func (n *Network) Before(method Method, intercept func() error) {
	n.Intercept(func(called Method) error {
		if called != method {
			return nil
		}
		return intercept()
	})
}

// Fail is Before with one answer.
func (n *Network) Fail(method Method, err error) { n.Before(method, func() error { return err }) }

// FailDNS keeps the DNS server from running, until it is given nil. The agent sees that at its next turn.
func (n *Network) FailDNS(err error) { n.locked(func() { n.dnsFailure = err }) }

// SetConnections sets the "ip:port" endpoints that have an open connection, on the host and in any sandbox.
func (n *Network) SetConnections(endpoints ...string) {
	var open []netip.AddrPort
	for _, endpoint := range endpoints {
		open = append(open, netip.MustParseAddrPort(endpoint))
	}
	n.locked(func() { n.open = open })
}

// Flush removes the rules behind the agent's back.
func (n *Network) Flush() {
	n.locked(func() { n.flushed, n.rules = new(n.rules), podnet.Rules{} })
}

// Cut deletes a link behind the agent's back.
func (n *Network) Cut(address netip.Addr) {
	n.locked(func() {
		delete(n.links, address)
		n.cut = append(n.cut, address)
	})
}

// Reboot clears the network and ends the DNS server. It leaves the runtime alone.
func (n *Network) Reboot() { n.locked(func() { n.kernel = kernel{} }) }
