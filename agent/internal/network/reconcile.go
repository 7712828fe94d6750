package network

import (
	"context"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"podagent/agent/internal/network/dnsfiles"
	"podagent/agent/internal/network/netd"
	"podagent/agent/internal/reason"
	"podagent/internal/common/backoff"
	"podagent/internal/kinds"
	"podagent/internal/podnet"
	"podagent/manifests"
)

// lingering is how long a network that nothing uses is kept for the next pod.
const lingering = time.Minute

// reconcile does what the World calls for. It returns the Services' names, and when to look again.
func (m *Manager) reconcile(ctx context.Context, world World) (names []netd.Service, due time.Time) {
	mode := m.mode.Load()
	if m.IsOwn() {
		due = m.openOrClose(world)
	} else if mode != nil {
		m.warnOfPolicies(world.Policies, mode.lacking)
	}
	due = backoff.Earliest(due, m.services.Update(ctx, world.World, m.subnet))
	names = m.services.Names(mode == nil || mode.lacking == nil)
	if !m.subnet.IsValid() || world.Stale {
		return names, due
	}
	due = backoff.Earliest(due, m.connect(world.Pods))
	next := m.route(world)
	if m.programming.IsDue() && (m.routed == nil || !next.sameRules(m.routed) || m.programming.Err != nil) {
		if m.programming.Note(m.config.Path.Program(next.rules), backoff.Slowest); m.programming.Count == 1 {
			m.config.Events.Node().Warningf(reason.ProgrammingFailed, "%v", m.programming.Err)
		}
	}
	if m.programming.Err == nil {
		m.routed = next
	}
	return names, backoff.Earliest(backoff.Earliest(due, m.programming.At), m.configureDaemon(ctx, names, next.held))
}

func (m *Manager) openOrClose(world World) (due time.Time) {
	switch {
	case world.InUse:
		m.idleSince, m.closed = time.Time{}, false
		if !m.subnet.IsValid() && m.opening.IsDue() {
			m.open()
		}
		return m.opening.At
	case m.closed || world.Stale:
		return time.Time{}
	case m.idleSince.IsZero():
		m.idleSince = time.Now()
	}
	if due = m.idleSince.Add(lingering); time.Now().Before(due) {
		return due
	}
	m.config.Daemon.Remove()
	if err := m.config.Path.Close(); err != nil {
		m.config.Events.Node().Warningf(reason.ProgrammingFailed, "cannot remove the pod network, which nothing uses: %v", err)
	}
	m.closed, m.subnet, m.routed, m.links, m.daemon = true, podnet.Subnet{}, nil, links{}, daemon{}
	m.opening, m.programming, m.mending = backoff.Retry{}, backoff.Retry{}, backoff.Retry{}
	return time.Time{}
}

func (m *Manager) open() {
	preference := m.preference()
	opened, err := m.config.Path.Open(preference)
	if m.opening.Note(err, backoff.Slowest); err != nil {
		m.config.Events.Node().Warningf(reason.NoAddress, "%v", err)
		return
	}
	if m.subnet = opened.Subnet; preference.Required.IsValid() && preference.Required != m.subnet.Prefix {
		m.config.Events.Node().Warningf(reason.SubnetKept, "the pods stay in %s until a reboot or `podagent reset`, and only then move to -pod_cidr %s", m.subnet, preference.Required)
	}
	if !opened.Found {
		m.bound.Store(new([]netd.Port))
		return
	}
	m.services.TrustStoredPorts()
	m.addresses.reserve(opened.Linked)
	for _, address := range opened.Linked {
		m.links[address] = &link{}
	}
}

// patrol puts back what others have removed, and reports whether the loop has work to do.
func (m *Manager) patrol() (news bool) {
	if stamp := dnsfiles.StampHost(); stamp != m.resolver {
		m.resolver, news = stamp, true
	}
	if m.routed == nil {
		return news
	}
	restored, lost, err := m.config.Path.Mend()
	for _, address := range lost {
		if l := m.links[address]; l != nil && l.connected {
			l.connected, news = false, true
		}
	}
	if len(restored) > 0 {
		m.config.Events.Node().Warningf(reason.NetworkRestored, "put back what somebody had removed: %s", strings.Join(restored, ", "))
	}
	before := m.unmended()
	if m.mending.Note(err, 0); before == nil && m.unmended() != nil {
		m.config.Events.Node().Warningf(reason.ProgrammingFailed, "%v", err)
	}
	return news || (before == nil) != (m.unmended() == nil)
}

// unmended is nil after one failure, which somebody else's change may have caused.
func (m *Manager) unmended() error {
	if m.mending.Count < 2 {
		return nil
	}
	return m.mending.Err
}

func (m *Manager) warnOfPolicies(policies []*networkingv1.NetworkPolicy, lacking error) {
	warned := make(map[*networkingv1.NetworkPolicy]bool, len(policies))
	for _, policy := range policies {
		if warned[policy] = true; !m.unenforced[policy] {
			key := manifests.Key{Kind: manifests.Kind(kinds.NetworkPolicy.Kind), Namespace: policy.Namespace, Name: policy.Name}
			m.config.Events.Object(key).Warningf(reason.Unsupported, "the policy is not enforced, and its pods are open to all: %v", lacking)
		}
	}
	m.unenforced = warned
}
