package services

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"podagent/agent/internal/events"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/store"
	"podagent/internal/host/statefile"
	"podagent/internal/podnet"
)

const (
	stateFile      = "services.json"
	stateVersion   = 1
	smallestSubnet = 28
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
	// Network is the agent's subnet. An earlier release had none, and its addresses lie elsewhere.
	Network   netip.Prefix       `json:"network,omitzero"`
	Addresses map[key]netip.Addr `json:"addresses"`
	// Served is replaced, never changed, since views share it.
	Served    map[key]revision    `json:"served,omitempty"`
	Published map[key]publication `json:"published,omitempty"`
	// Declared backs up the store, as a pod's record does.
	Declared map[key]store.Entry `json:"declared,omitempty"`

	// Others does so for World.Others.
	Others []store.Entry `json:"others,omitempty"`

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
	if book.Published == nil {
		book.Published = map[key]publication{}
	}
	if book.Declared == nil {
		book.Declared = map[key]store.Entry{}
	}
	maps.DeleteFunc(book.Declared, func(_ key, e store.Entry) bool { return e.Service == nil })
	book.Others = slices.DeleteFunc(book.Others, func(e store.Entry) bool { return e.Other.Value == nil })
	if !book.Network.Addr().Is4() || book.Network.Bits() > smallestSubnet {
		book.Network = netip.Prefix{}
	}
	holders := map[netip.Addr]key{}
	for k, address := range book.Addresses {
		holders[address] = max(holders[address], k)
	}
	book.keep(func(k key) bool {
		address := book.Addresses[k]
		return holders[address] == k && (!book.Network.Contains(address) || podnet.Subnet{Prefix: book.Network}.Services().Contains(address))
	})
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

// keep drops the addresses that are not wanted, or not of IPv4.
func (b *addressBook) keep(wanted func(key) bool) {
	before := len(b.Addresses)
	maps.DeleteFunc(b.Addresses, func(k key, address netip.Addr) bool { return !wanted(k) || !address.Is4() })
	b.unsaved = b.unsaved || len(b.Addresses) != before
}

func (b *addressBook) serve(service key, served revision) {
	next := map[key]revision{}
	maps.Copy(next, b.Served)
	next[service] = served
	b.Served, b.unsaved = next, true
}

func (b *addressBook) publish(service key, published publication) {
	if equality.Semantic.DeepEqual(b.Published[service], published) {
		return
	}
	if b.Published[service], b.unsaved = published, true; len(published.Mappings) == 0 {
		delete(b.Published, service)
	}
}

func backUp(e store.Entry) store.Entry {
	return store.Entry{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, Holder: e.Holder, Object: e.Object, UID: e.UID, Created: e.Created, NodePorts: e.NodePorts, Peering: e.Peering}
}

// sameStored spares the disk a write at each start of the agent.
func sameStored(a, b store.Entry) bool {
	// Neither can fail to encode.
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

func (b *addressBook) remember(service key, e store.Entry) {
	b.Declared[service], b.unsaved = backUp(e), b.unsaved || !sameStored(b.Declared[service], backUp(e))
}

func (b *addressBook) rememberOthers(others []store.Entry) {
	copies := make([]store.Entry, len(others))
	for i, e := range others {
		copies[i] = backUp(e)
	}
	same := slices.EqualFunc(b.Others, copies, func(old, e store.Entry) bool {
		return old.Value() == e.Value() && old.Holder == e.Holder || sameStored(old, e)
	})
	b.Others, b.unsaved = copies, b.unsaved || !same
}

func (b *addressBook) forgetAllBut(declared map[key]bool) {
	if len(b.Served) > len(declared) || len(b.Declared) > len(declared) {
		b.Served, b.unsaved = maps.Clone(b.Served), true
		maps.DeleteFunc(b.Served, func(k key, _ revision) bool { return !declared[k] })
		maps.DeleteFunc(b.Declared, func(k key, _ store.Entry) bool { return !declared[k] })
	}
}

// moveTo reports whether that took any Service's address away. Those outside the agent's subnet stay.
func (b *addressBook) moveTo(subnet podnet.Subnet) (moved bool) {
	if subnet.Prefix == b.Network {
		return false
	}
	before, former := len(b.Addresses), b.Network
	b.Network, b.unsaved = subnet.Prefix, true
	b.keep(func(k key) bool {
		address := b.Addresses[k]
		return subnet.Services().Contains(address) || !former.Contains(address) && !subnet.Contains(address)
	})
	return len(b.Addresses) < before
}

// Subnet is that of the agent's network when it last had one.
func (t *Table) Subnet() podnet.Subnet { return podnet.Subnet{Prefix: t.book.Network} }

// Inherited returns the cluster IPs that an earlier release took from the runtime's subnet, sorted.
func (t *Table) Inherited() (addresses []netip.Addr) {
	for _, address := range t.book.Addresses {
		if !t.book.Network.Contains(address) {
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses
}

// Remembered returns the Services and World.Others as they were last declared, for a store that is lost.
func (t *Table) Remembered() []store.Entry {
	return append(slices.Collect(maps.Values(t.book.Declared)), t.book.Others...)
}

// ClusterIP is invalid for a Service that has none.
func (t *Table) ClusterIP(namespace, name string) netip.Addr {
	return t.book.Addresses[keyOf(namespace, name)]
}
