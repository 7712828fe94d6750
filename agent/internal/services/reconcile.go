package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/reason"
	"podagent/internal/common/backoff"
	"podagent/manifests"
)

const (
	firstRetry   = 200 * time.Millisecond
	slowestRetry = 30 * time.Second
	// unseenLimit is how often a gateway's process may be missing before that
	// is no longer put down to its having just ended.
	unseenLimit = 4
)

// failure is a run of failed attempts. The zero value is none.
type failure struct {
	err     error
	count   int
	retryAt time.Time
}

func (f *failure) note(err error) {
	if err == nil {
		*f = failure{}
		return
	}
	*f = failure{err, f.count + 1, time.Now().Add(backoff.Delay(f.count+1, firstRetry, slowestRetry))}
}

// task is work that runs beside the loop, one attempt at a time.
type task struct {
	running bool
	failure failure
}

// entry is a Service with what has been done for it.
type entry struct {
	Service
	task
	// seen is set once a World that is not Stale has given its gateway and pods.
	seen bool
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
	wanted  Rules
	// applied is what the gateway holds; nil if that is not known.
	applied *Rules
	// unsupported outlasts a gateway, so that names do not flap.
	unsupported bool
}

func (e *entry) upToDate() bool { return !e.running && e.applied != nil && e.applied.equal(e.wanted) }

// mayLeadTo reports whether the rules that an earlier agent left in the gateway may be all that reaches those pods.
func (e *entry) mayLeadTo(unseen []*corev1.Pod) bool {
	return e.applied == nil && len(e.pods) == 0 && slices.ContainsFunc(unseen, func(pod *corev1.Pod) bool {
		return selects(e.Object, pod) || anySelects(e.earlier, pod)
	})
}

func (e *entry) problem() (state State, why reason.Reason, message string) {
	if e.unsupported {
		return Unsupported, reason.Unsupported, e.failure.err.Error() + "; meanwhile its names lead straight to its ready pods"
	}
	return Failing, reason.ProgrammingFailed, e.failure.err.Error()
}

func (m *Manager) sortedEntries() []*entry {
	return slices.SortedFunc(maps.Values(m.entries), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
	})
}

// reconcile starts what the World calls for, and returns when to try again.
func (m *Manager) reconcile(ctx context.Context, world World) (retryAt time.Time) {
	m.takeIn(world)
	sandboxes := world.sandboxAddresses()
	if !world.Stale {
		m.giveWay(sandboxes)
	}
	needed := len(m.book.Addresses) > 0
	entries := m.sortedEntries()
	for _, e := range entries {
		e.wanted = Rules{Routes: e.routes(), Affinity: affinityOf(e.Object)}
		if hasGateway(e.Object) {
			k := keyOf(e.Object.Namespace, e.Object.Name)
			m.book.assign(k, sandboxes)
			e.wanted.ClusterIP, needed = m.book.Addresses[k], true
		}
	}
	if needed && !m.subnetChecked {
		retryAt = m.lookUpSubnet(ctx)
	}
	retryAt = backoff.Earliest(retryAt, m.save())
	for _, e := range entries {
		if time.Now().Before(e.awaitedUntil) {
			retryAt = backoff.Earliest(retryAt, e.awaitedUntil)
		}
		if !world.Stale && m.book.Subnet.Contains(addressOf(e.Gateway.IP)) && hasGateway(e.Object) && !e.upToDate() && !e.mayLeadTo(world.UnknownPods) {
			retryAt = backoff.Earliest(retryAt, m.program(ctx, e))
		}
	}
	return retryAt
}

// takeIn believes only the declarations of a World that is Stale, and only
// those that it has.
func (m *Manager) takeIn(world World) {
	declared := make(map[key]bool, len(world.Services))
	for _, service := range world.Services {
		k := keyOf(service.Object.Namespace, service.Object.Name)
		declared[k] = true
		e := m.entries[k]
		if e == nil {
			e = &entry{}
			m.entries[k] = e
			// While there was no Service, the network may have been replaced unnoticed.
			m.subnetChecked = m.subnetChecked && len(m.book.Addresses) > 0
		}
		if world.Stale {
			e.Object, e.Peering, e.Unpublished, e.Listed = service.Object, service.Peering, service.Unpublished, service.Listed
			continue
		}
		if !sameSandbox(e.Gateway, service.Gateway) {
			e.applied, e.failure = nil, failure{}
			if ip := addressOf(service.Gateway.IP); ip.IsValid() && !m.book.Subnet.Contains(ip) {
				m.subnetChecked = false
			}
		}
		e.Service, e.seen = service, true
		if m.choosePods(k, e, world.Pods); len(e.pods) == 0 || e.standingIn {
			e.unserved = whyUnserved(service.Object, world.Pods)
		}
	}
	if !world.Stale {
		m.known = true
		maps.DeleteFunc(m.entries, func(k key, _ *entry) bool { return !declared[k] })
		m.book.keepServed(declared)
		m.book.keep(func(k key) bool { return declared[k] && hasGateway(m.entries[k].Object) })
	}
}

// giveWay frees the addresses that the runtime, which knows nothing of cluster
// IPs, has given to sandboxes. That takes a subnet that is three quarters full.
func (m *Manager) giveWay(sandboxes map[netip.Addr]bool) {
	m.book.keep(func(k key) bool {
		address := m.book.Addresses[k]
		if sandboxes[address] {
			m.eventsOf(k.split()).Warningf(reason.AddressTaken, "the runtime gave %s to a sandbox, so the Service moves; give the runtime larger subnets", address)
		}
		return !sandboxes[address]
	})
}

func (m *Manager) eventsOf(namespace, name string) events.Subject {
	return m.config.Events.Object(manifests.Key{Kind: manifests.KindService, Namespace: namespace, Name: name})
}

// sameSandbox compares PIDs too: one restarted by hand has a new network namespace.
func sameSandbox(a, b container.SandboxStatus) bool {
	return a.ID == b.ID && a.PID == b.PID && a.IP == b.IP
}

// start runs work beside the loop, and then in the loop what work returns. If
// the task is not due yet, it returns when it will be.
func (m *Manager) start(ctx context.Context, t *task, work func() func()) (retryAt time.Time) {
	if t.running {
		return time.Time{}
	}
	if time.Now().Before(t.failure.retryAt) {
		return t.failure.retryAt
	}
	t.running = true
	m.tasks.Go(func() {
		takeIn := work()
		select {
		case m.finished <- func() { t.running = false; takeIn() }:
		case <-ctx.Done():
		}
	})
	return time.Time{}
}

func (m *Manager) lookUpSubnet(ctx context.Context) (retryAt time.Time) {
	stored := m.book.Subnet
	return m.start(ctx, &m.lookup, func() func() {
		subnet, err := m.config.Runtime.PodNetwork(ctx, stored)
		return func() {
			if m.lookup.failure.note(err); err != nil {
				return
			}
			if subnet != stored && len(m.book.Addresses) > 0 {
				m.config.Events.Node().Warningf(reason.ServicesMoved, "the pod network is now %s, not %s, so the Services have new addresses", subnet, stored)
			}
			m.book.moveTo(subnet)
			m.subnetChecked = true
		}
	})
}

// save lets Services work on a full disk, with addresses that are stored later.
func (m *Manager) save() (retryAt time.Time) {
	if !time.Now().Before(m.saving.retryAt) {
		if m.saving.note(m.book.save(m.path)); m.saving.count == 1 {
			m.config.Events.Node().Warningf(reason.StateUnsaved.In(reason.ServiceState), "cannot store the Services' addresses: %v", m.saving.err)
		}
	}
	return m.saving.retryAt
}

func (m *Manager) program(ctx context.Context, e *entry) (retryAt time.Time) {
	gateway, rules := e.Gateway, e.wanted
	return m.start(ctx, &e.task, func() func() {
		err := m.config.DataPath.Program(gateway, rules)
		return func() {
			if sameSandbox(gateway, e.Gateway) {
				m.noteProgrammed(e, rules, err)
			}
		}
	})
}

func (m *Manager) noteProgrammed(e *entry, rules Rules, err error) {
	unseen := errors.Is(err, errNotHere)
	if unseen && (e.unsupported || e.failure.count+1 >= unseenLimit) {
		err = fmt.Errorf("%w: %w; run podagent on the runtime's machine, in the host's PID namespace", ErrUnsupported, err)
	}
	first, wasUnsupported := e.failure.err == nil, e.unsupported
	e.failure.note(err)
	e.unsupported = errors.Is(err, ErrUnsupported)
	if err == nil {
		e.applied = &rules
		return
	}
	e.applied = nil
	if e.unsupported && !wasUnsupported || !e.unsupported && first && !unseen {
		_, why, message := e.problem()
		m.eventsOf(e.Object.Namespace, e.Object.Name).Warningf(why, "%s", message)
	}
}
