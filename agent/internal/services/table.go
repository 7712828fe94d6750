package services

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/events"
	"podagent/agent/internal/network/ports"
	"podagent/agent/internal/reason"
	"podagent/internal/common/backoff"
	"podagent/internal/podnet"
	"podagent/manifests"
)

// Config is what a Table needs. Neither function may block.
type Config struct {
	RootDir string
	Events  *events.Recorder
	Ports   *ports.Checker
	// Wake asks for another Update, and PortsFreed tells that a Service has given up a host port.
	Wake, PortsFreed func()
}

// Table holds the Services with what has been decided for them. It is for one goroutine.
type Table struct {
	config     Config
	path       string
	book       addressBook
	saving     backoff.Retry
	entries    map[key]*entry
	sorted     []*entry
	publishers map[key]*publisher
	checks     sync.WaitGroup
	// known is set once a World that is not Stale has been taken in.
	known bool
}

// entry is a Service with what has been decided for it.
type entry struct {
	Service
	key  key
	pods []Backend
	// unserved says why pods is empty.
	unserved string
	// earlier holds its versions since it last served, while those are needed, and standingIn says that pods are theirs.
	earlier    []*corev1.Service
	standingIn bool
	// awaitedUntil is when it stops waiting for successors to be declared.
	awaitedUntil time.Time
	// drained outlasts earlier, whose pods may have connections until they stop.
	drained []*corev1.Service
	// clusterIP is invalid if none is free. Published ports work without it.
	clusterIP netip.Addr
	routes    []Route
}

// Open loads what is stored, and claims the host ports that the Services had.
func Open(config Config) (*Table, error) {
	t := &Table{config: config, path: filepath.Join(config.RootDir, stateFile), entries: map[key]*entry{}, publishers: map[key]*publisher{}}
	var err error
	if t.book, err = loadAddressBook(t.path, config.Events.Node()); err != nil {
		return nil, err
	}
	for k, published := range t.book.Published {
		t.publishers[k] = &publisher{}
		config.Ports.Hold(k.identity(), published.Mappings)
	}
	return t, nil
}

// Wait returns when no check of ports is under way.
func (t *Table) Wait() { t.checks.Wait() }

// Update takes in a World, and returns when to call it again though nothing changes.
// subnet is invalid while there is no network: Services then get no new address, and no port.
func (t *Table) Update(ctx context.Context, world World, subnet podnet.Subnet) (due time.Time) {
	t.takeIn(world)
	if subnet.IsValid() {
		t.assignAddresses(world, subnet)
		if !world.Stale {
			due = t.publish(ctx)
		}
	}
	for _, e := range t.sorted {
		e.clusterIP, e.routes = t.book.Addresses[e.key], e.allRoutes(t.book.Published[e.key].Ports)
		if time.Now().Before(e.awaitedUntil) {
			due = backoff.Earliest(due, e.awaitedUntil)
		}
	}
	return backoff.Earliest(due, t.save())
}

// takeIn believes only the declarations of a World that is Stale, and only those that it has.
func (t *Table) takeIn(world World) {
	t.book.rememberOthers(world.Others)
	declared := make(map[key]bool, len(world.Services))
	for _, service := range world.Services {
		k := keyOf(service.Object.Namespace, service.Object.Name)
		declared[k] = true
		e := t.entries[k]
		if e == nil {
			e = &entry{key: k}
			t.entries[k], t.sorted = e, nil
		}
		if e.Entry.Revision() != service.Entry.Revision() || e.Object == nil {
			t.book.remember(k, service.Entry)
		}
		if e.Service = service; world.Stale {
			continue
		}
		if t.choosePods(e, world.Pods); len(e.pods) == 0 || e.standingIn {
			e.unserved = whyUnserved(service.Object, world.Pods)
		}
	}
	if !world.Stale {
		t.known = true
		maps.DeleteFunc(t.entries, func(k key, _ *entry) bool { return !declared[k] })
		t.book.forgetAllBut(declared)
		t.book.keep(func(k key) bool { return declared[k] && hasClusterIP(t.entries[k].Object) })
	}
	if len(t.sorted) != len(t.entries) {
		t.sorted = slices.SortedFunc(maps.Values(t.entries), func(a, b *entry) int {
			return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
		})
	}
}

func (t *Table) assignAddresses(world World, subnet podnet.Subnet) {
	if moved := t.book.moveTo(subnet); moved {
		t.config.Events.Node().Warningf(reason.ServicesMoved, "the pod network is now %s, so the Services have new addresses", subnet)
	}
	taken := map[netip.Addr]bool{}
	for _, pod := range world.Pods {
		taken[addressOf(pod.Sandbox.IP)] = true
	}
	// An earlier release took cluster IPs from the runtime's subnet, and the runtime knows nothing of them.
	t.book.keep(func(k key) bool {
		address := t.book.Addresses[k]
		if taken[address] {
			t.eventsOf(k).Warningf(reason.AddressTaken, "the runtime gave %s to a sandbox, so the Service moves", address)
		}
		return !taken[address]
	})
	for _, address := range t.book.Addresses {
		taken[address] = true
	}
	for _, e := range t.sorted {
		if _, has := t.book.Addresses[e.key]; has || !hasClusterIP(e.Object) {
			continue
		}
		if address := subnet.Services().Pick(string(e.key), func(address netip.Addr) bool { return taken[address] }); address.IsValid() {
			t.book.Addresses[e.key], t.book.unsaved, taken[address] = address, true, true
		}
	}
}

func (t *Table) eventsOf(k key) events.Subject {
	namespace, name := k.split()
	return t.config.Events.Object(manifests.Key{Kind: manifests.KindService, Namespace: namespace, Name: name})
}

// save lets Services work on a full disk, with addresses that are stored later.
func (t *Table) save() (retryAt time.Time) {
	if t.saving.IsDue() {
		if t.saving.Note(t.book.save(t.path), backoff.Slowest); t.saving.Count == 1 {
			t.config.Events.Node().Warningf(reason.StateUnsaved.In(reason.ServiceState), "cannot store the Services' addresses: %v", t.saving.Err)
		}
	}
	return t.saving.At
}
