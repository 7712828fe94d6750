// Package fakepath is an in-memory services.DataPath for tests.
package fakepath

import (
	"net/netip"
	"slices"
	"sync"

	"podagent/agent/container"
	"podagent/agent/internal/services"
)

// Path remembers what gateways were told. The zero value is ready for use.
type Path struct {
	mu        sync.Mutex
	rules     map[container.ID]services.Rules
	programs  int
	open      []netip.AddrPort
	intercept func(container.ID) error
}

// Program implements services.DataPath.
func (p *Path) Program(gateway container.SandboxStatus, rules services.Rules) error {
	p.mu.Lock()
	p.programs++
	intercept := p.intercept
	p.mu.Unlock()
	if intercept != nil {
		if err := intercept(gateway.ID); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rules == nil {
		p.rules = map[container.ID]services.Rules{}
	}
	p.rules[gateway.ID] = rules
	return nil
}

// Connections implements services.DataPath.
func (p *Path) Connections(container.SandboxStatus) ([]netip.AddrPort, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.open), nil
}

// SetConnections sets the "ip:port" endpoints that every gateway has a connection to.
func (p *Path) SetConnections(endpoints ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = nil
	for _, endpoint := range endpoints {
		p.open = append(p.open, netip.MustParseAddrPort(endpoint))
	}
}

// Intercept sets a function that may block or fail each Program. Nil clears it.
func (p *Path) Intercept(intercept func(gateway container.ID) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

// Programs counts the calls of Program, failed ones too.
func (p *Path) Programs() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.programs
}

// Rules returns what a gateway was last told.
func (p *Path) Rules(gateway container.ID) services.Rules {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rules[gateway]
}

// Endpoints returns each "ip:port" that a gateway sends to, port by port.
func (p *Path) Endpoints(gateway container.ID) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var endpoints []string
	for _, route := range p.rules[gateway].Routes {
		for _, endpoint := range route.Endpoints {
			endpoints = append(endpoints, endpoint.String())
		}
	}
	return endpoints
}
