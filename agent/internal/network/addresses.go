package network

import (
	"fmt"
	"net/netip"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/podnet"
)

// addresses gives each pod one for its life. The pods' records store them.
type addresses struct {
	mu   *sync.Mutex
	held map[types.UID]netip.Addr
	// reserved has those that had a link when the agent started, whose pods may not be known yet.
	reserved map[netip.Addr]bool
}

func newAddresses() addresses {
	return addresses{&sync.Mutex{}, map[types.UID]netip.Addr{}, map[netip.Addr]bool{}}
}

func (a addresses) assign(pod types.UID, subnet podnet.Subnet) (netip.Addr, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	taken := make(map[netip.Addr]bool, len(a.held))
	for uid, address := range a.held {
		taken[address] = taken[address] || uid != pod
	}
	if own := a.held[pod]; subnet.Pods().Contains(own) && !taken[own] {
		return own, nil
	}
	address := subnet.Pods().Pick(string(pod), func(address netip.Addr) bool { return taken[address] || a.reserved[address] })
	if !address.IsValid() {
		return address, fmt.Errorf("the pod network %s has no free address: delete finished pods, or give a larger -pod_cidr", subnet)
	}
	a.held[pod] = address
	return address, nil
}

func (a addresses) reserve(linked []netip.Addr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, address := range linked {
		a.reserved[address] = true
	}
}

func (a addresses) unreserve(address netip.Addr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.reserved, address)
}

// Hold notes the address that a pod is known to have. The zero address frees it.
func (m *Manager) Hold(pod types.UID, address netip.Addr) {
	a := m.addresses
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.reserved, a.held[pod])
	if a.held[pod] = address; !address.IsValid() {
		delete(a.held, pod)
	}
}

// AddressOf returns the one that a pod has or last had.
func (m *Manager) AddressOf(pod types.UID) netip.Addr {
	a := m.addresses
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held[pod]
}
