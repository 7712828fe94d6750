package services

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"net/netip"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/reason"
	"podagent/internal/host/statefile"
)

const (
	stateFile    = "services.json"
	stateVersion = 1
)

// key is <namespace>/<name>.
type key string

func keyOf(namespace, name string) key { return key(namespace + "/" + name) }

func (k key) split() (namespace, name string) {
	namespace, name, _ = strings.Cut(string(k), "/")
	return namespace, name
}

// addressBook is what is stored of the Services.
type addressBook struct {
	Subnet    netip.Prefix       `json:"subnet"`
	Addresses map[key]netip.Addr `json:"addresses"`
	// Served is replaced, never changed, since views share it.
	Served map[key]revision `json:"served,omitempty"`

	unsaved bool
}

func loadAddressBook(path string, node events.Subject) (addressBook, error) {
	book, err := statefile.Load[addressBook](path, stateVersion)
	switch {
	case errors.Is(err, statefile.ErrDamaged):
		node.Warningf(reason.StateUnreadable.In(reason.ServiceState), "Services get their addresses anew: %v", err)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return book, fmt.Errorf("cannot read the Services' addresses: %w", err)
	}
	if book.Addresses == nil {
		book.Addresses = map[key]netip.Addr{}
	}
	if !book.Subnet.Addr().Is4() {
		book.Subnet = netip.Prefix{}
	}
	holders := map[netip.Addr]key{}
	for k, address := range book.Addresses {
		holders[address] = max(holders[address], k)
	}
	book.keep(func(k key) bool { return holders[book.Addresses[k]] == k })
	return book, nil
}

// StoredAddress returns a look-up of the cluster IPs that were last stored in a root directory, for when no agent runs.
func StoredAddress(rootDir string) (func(*corev1.Service) netip.Addr, error) {
	book, err := statefile.Load[addressBook](filepath.Join(rootDir, stateFile), stateVersion)
	return func(service *corev1.Service) netip.Addr {
		return book.Addresses[keyOf(service.Namespace, service.Name)]
	}, err
}

func (b *addressBook) save(path string) error {
	if !b.unsaved {
		return nil
	}
	err := statefile.Save(path, stateVersion, b)
	b.unsaved = err != nil
	return err
}

// keep drops the addresses that are not wanted or not in the subnet.
func (b *addressBook) keep(wanted func(key) bool) {
	before := len(b.Addresses)
	maps.DeleteFunc(b.Addresses, func(k key, address netip.Addr) bool { return !wanted(k) || !b.Subnet.Contains(address) })
	b.unsaved = b.unsaved || len(b.Addresses) != before
}

func (b *addressBook) serve(service key, served revision) {
	next := map[key]revision{}
	maps.Copy(next, b.Served)
	next[service] = served
	b.Served, b.unsaved = next, true
}

func (b *addressBook) keepServed(declared map[key]bool) {
	if len(b.Served) > len(declared) {
		b.Served, b.unsaved = maps.Clone(b.Served), true
		maps.DeleteFunc(b.Served, func(k key, _ revision) bool { return !declared[k] })
	}
}

func (b *addressBook) moveTo(subnet netip.Prefix) {
	if subnet != b.Subnet {
		b.Subnet, b.unsaved = subnet, true
		b.keep(func(key) bool { return true })
	}
}

// sandboxAddresses are those that the runtime has given out.
func (w World) sandboxAddresses() map[netip.Addr]bool {
	addresses := map[netip.Addr]bool{}
	for _, pod := range w.Pods {
		addresses[addressOf(pod.Sandbox.IP)] = true
	}
	for _, service := range w.Services {
		addresses[addressOf(service.Gateway.IP)] = true
	}
	return addresses
}

// assign gives a Service an address unless it has one or none is free. The
// search starts at a hash of the name, so that a Service that is deleted and
// declared again is likely to be where running pods expect it.
func (b *addressBook) assign(service key, sandboxes map[netip.Addr]bool) {
	if _, has := b.Addresses[service]; has || !b.Subnet.IsValid() {
		return
	}
	taken := map[netip.Addr]bool{}
	for _, address := range b.Addresses {
		taken[address] = true
	}
	maps.Copy(taken, sandboxes)
	pool := container.ServiceAddresses(b.Subnet)
	size := uint32(len(pool))
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(service))
	for i := range size {
		if address := pool[(hash.Sum32()%size+i)%size]; !taken[address] {
			b.Addresses[service], b.unsaved = address, true
			return
		}
	}
}
