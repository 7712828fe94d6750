package fakenet

import (
	"net/netip"
	"slices"

	"podagent/agent/container"
	"podagent/agent/internal/network/netd"
	"podagent/internal/podnet"
)

// Calls counts those of a method, failed ones too.
func (n *Network) Calls(method Method) (count int) {
	n.locked(func() { count = n.calls[method] })
	return count
}

// Subnet is invalid while there is no network.
func (n *Network) Subnet() podnet.Subnet { return read(n, &n.subnet) }

// Rules returns those in force.
func (n *Network) Rules() podnet.Rules { return read(n, &n.rules) }

// DNS returns what the DNS server was last told, and whether it runs.
func (n *Network) DNS() (config netd.Config, runs bool) {
	n.locked(func() { config, runs = n.config, n.dnsRuns && n.dnsFailure == nil })
	return config, runs
}

// Kept returns the cluster IPs that the runtime was last told to give no pod.
func (n *Network) Kept() []netip.Addr { return read(n, &n.kept) }

// Link returns a sandbox as it was connected, and whether it has both its link and the rules that let it send.
func (n *Network) Link(id container.ID) (sandbox podnet.Sandbox, works bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, pod := range n.rules.Pods {
		if sandbox = n.links[pod.Address]; sandbox.ID == string(id) {
			return sandbox, pod.Link == linkName(pod.Address)
		}
	}
	return podnet.Sandbox{}, false
}

// Routes returns those at an address, of every port. The empty address stands for all of the host's.
func (n *Network) Routes(address string) []podnet.Route {
	at, err := netip.ParseAddr(address)
	return slices.DeleteFunc(slices.Clone(n.Rules().Routes), func(route podnet.Route) bool {
		return route.Address != at || err != nil && address != ""
	})
}

// Leads returns each "ip:port" that a port of an address, as in Routes, leads to.
func (n *Network) Leads(address string, port int) (endpoints []string) {
	for _, route := range n.Routes(address) {
		for _, endpoint := range route.Endpoints {
			if int(route.Port) == port {
				endpoints = append(endpoints, endpoint.String())
			}
		}
	}
	return endpoints
}

// Service returns what the DNS server was told of one; zero if nothing.
func (n *Network) Service(namespace, name string) netd.Service {
	for _, service := range read(n, &n.config).Services {
		if service.Namespace == namespace && service.Name == name {
			return service
		}
	}
	return netd.Service{}
}

// Behind returns each "ip:port" that a client of a Service's name is led to, port by port.
func (n *Network) Behind(namespace, name string) (endpoints []string) {
	for _, route := range n.Routes(n.Service(namespace, name).ClusterIP.String()) {
		for _, endpoint := range route.Endpoints {
			endpoints = append(endpoints, endpoint.String())
		}
	}
	return endpoints
}
