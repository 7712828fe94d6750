package services

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"podagent/agent/container"
	"podagent/agent/internal/network/ports"
	"podagent/agent/internal/reason"
	"podagent/internal/common/backoff"
)

// portRetry is the longest that a Service waits to look again at a port that was taken.
const portRetry = 4 * time.Second

// publication is the host ports that a Service has, with its own ports as they were when it got them. It is stored.
type publication struct {
	// Mappings lead to a port of the Service, or to a peer port.
	Mappings []container.PortMapping `json:"mappings"`
	Ports    []corev1.ServicePort    `json:"ports"`
}

// publisher gets a Service its host ports: all that it wants, or else it keeps those that it has.
type publisher struct {
	// checked is set once nobody else is known to have the stored ports, which a reboot lets go.
	checked bool
	// republished is set once it has changed ports that it had.
	republished bool
	// outcome is set while a check is under way.
	outcome chan checkOutcome
	retry   backoff.Retry
	// wanted is what retry is about.
	wanted []container.PortMapping
}

type checkOutcome struct {
	err error
	// storedFree says that the stored ports can be kept, if the wanted ones cannot be had.
	storedFree bool
}

func (k key) identity() container.PodIdentity { return ports.ServiceIdentity(k.split()) }

// TrustStoredPorts is for a network that has outlasted the last agent, and so has kept them.
func (t *Table) TrustStoredPorts() {
	for _, p := range t.publishers {
		p.checked = true
	}
}

func (t *Table) publish(ctx context.Context) (due time.Time) {
	for k, e := range t.entries {
		if t.publishers[k] == nil && len(e.Entry.Controller.Published) > 0 {
			t.publishers[k] = &publisher{}
		}
	}
	for k, p := range t.publishers {
		var wanted publication
		if e := t.entries[k]; e != nil {
			wanted = publication{e.Entry.Controller.Published, e.Object.Spec.Ports}
		}
		if p.outcome != nil && !t.collect(k, p, wanted) {
			continue
		}
		has := t.book.Published[k]
		switch covered := !slices.ContainsFunc(wanted.Mappings, func(port container.PortMapping) bool { return !hasHostPort(has.Mappings, port) }); {
		case len(wanted.Mappings) == 0:
			t.grant(k, p, publication{})
			delete(t.publishers, k)
		case covered && p.checked:
			t.grant(k, p, wanted)
		case p.retry.IsDue() || !slices.Equal(p.wanted, wanted.Mappings):
			t.check(ctx, t.entries[k], p, has.Mappings)
		default:
			due = backoff.Earliest(due, p.retry.At)
		}
	}
	return due
}

func hasHostPort(among []container.PortMapping, port container.PortMapping) bool {
	return slices.ContainsFunc(among, func(other container.PortMapping) bool {
		other.ContainerPort = port.ContainerPort
		return other == port
	})
}

// check asks the runtime, and so runs beside the loop.
func (t *Table) check(ctx context.Context, e *entry, p *publisher, stored []container.PortMapping) {
	outcome, wanted, checked := make(chan checkOutcome, 1), e.Entry.Controller.Published, p.checked
	p.outcome, p.wanted = outcome, wanted
	who, owner, external := e.key.identity(), e.Entry.Key(), e.Object.Spec.ExternalIPs
	t.checks.Go(func() {
		defer t.config.Wake()
		// The stored ports come first, since a claim that fails leaves a wait behind.
		storedFree := !checked && len(stored) > 0 && t.claim(ctx, who, stored, external) == nil
		err := t.config.Ports.Unreserved(who.UID, owner, wanted)
		if err == nil {
			err = t.claim(ctx, who, wanted, external)
		}
		outcome <- checkOutcome{err, storedFree}
	})
}

// claim takes an external IP as it is, which a router may send here though it is not this machine's.
func (t *Table) claim(ctx context.Context, who container.PodIdentity, mappings []container.PortMapping, externalIPs []string) error {
	var own, external []container.PortMapping
	for _, mapping := range mappings {
		if slices.Contains(externalIPs, mapping.HostIP) {
			external = append(external, mapping)
		} else {
			own = append(own, mapping)
		}
	}
	return t.config.Ports.ClaimForEdit(ctx, who, own, external...)
}

// collect reports whether the check has ended.
func (t *Table) collect(k key, p *publisher, wanted publication) bool {
	var outcome checkOutcome
	select {
	case outcome = <-p.outcome:
	default:
		return false
	}
	if outcome.err != nil && (p.retry.Err == nil || p.retry.Err.Error() != outcome.err.Error()) && errors.Is(outcome.err, ports.ErrTaken) {
		t.eventsOf(k).Warningf(reason.HostPortUnavailable, "%v", outcome.err)
	}
	p.outcome, p.checked = nil, p.checked || outcome.storedFree
	if p.retry.Note(outcome.err, portRetry); outcome.err == nil && slices.Equal(p.wanted, wanted.Mappings) {
		t.grant(k, p, wanted)
	} else if outcome.err == nil {
		t.hold(k, t.book.Published[k].Mappings)
	}
	return true
}

func (t *Table) grant(k key, p *publisher, next publication) {
	has := t.book.Published[k]
	if p.checked && p.retry.Err == nil && equality.Semantic.DeepEqual(has, next) && len(next.Mappings) > 0 {
		return
	}
	p.checked, p.retry, p.republished = true, backoff.Retry{}, p.republished || len(has.Mappings) > 0 && !slices.Equal(has.Mappings, next.Mappings)
	t.book.publish(k, next)
	t.config.Ports.Forget(k.identity().UID)
	t.hold(k, next.Mappings)
}

func (t *Table) hold(k key, mappings []container.PortMapping) {
	if t.config.Ports.Hold(k.identity(), mappings) {
		t.config.PortsFreed()
	}
}

// publishedBy returns the host ports that are in force for a Service.
func (t *Table) publishedBy(e *entry) []container.PortMapping {
	if p := t.publishers[e.key]; p == nil || !p.checked {
		return nil
	}
	return t.book.Published[e.key].Mappings
}
