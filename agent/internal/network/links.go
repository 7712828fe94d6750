package network

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/services"
	"podagent/internal/common/backoff"
	"podagent/internal/podnet"
)

const (
	// disconnectAfter lets the kernel delete a link with its namespace, which holds up nobody.
	disconnectAfter = 5 * time.Second
	linkRetry       = 5 * time.Second
)

// links has the sandboxes that are connected or should be, and those that have just ended.
type links map[netip.Addr]*link

type link struct {
	// A sandbox that somebody restarts by hand keeps its ID, and has a new namespace.
	sandbox container.ID
	pid     int
	// name is empty if the host has no link to it.
	name               string
	foreign, connected bool
	retry              backoff.Retry
	// goneSince is zero while its sandbox runs.
	goneSince time.Time
}

func (l *link) bypassed() bool { return errors.Is(l.retry.Err, podnet.ErrBypassed) }

func addressOf(pod *services.Backend) netip.Addr {
	if address, err := netip.ParseAddr(pod.Sandbox.IP); err == nil && address.Is4() && !pod.OnHost {
		return address
	}
	return netip.Addr{}
}

// connect gives each sandbox its link, and returns when one is due again.
func (m *Manager) connect(pods []services.Backend) (due time.Time) {
	var work sync.WaitGroup
	present := make(map[netip.Addr]bool, len(pods))
	for i := range pods {
		pod := &pods[i]
		address := addressOf(pod)
		if !address.IsValid() || present[address] {
			continue
		}
		present[address] = true
		l := m.links[address]
		if l == nil || l.sandbox != pod.Sandbox.ID || l.pid != pod.Sandbox.PID {
			l = &link{sandbox: pod.Sandbox.ID, pid: pod.Sandbox.PID, foreign: pod.Sandbox.Network != pod.Sandbox.IP}
			m.links[address] = l
		}
		if l.goneSince = (time.Time{}); !l.connected && !l.bypassed() && l.retry.IsDue() {
			work.Go(func() { m.connectOne(pod, address, l) })
		}
	}
	work.Wait()
	for address, l := range m.links {
		switch {
		case present[address] && !l.bypassed():
			due = backoff.Earliest(due, l.retry.At)
		case present[address]:
		case l.goneSince.IsZero():
			l.goneSince, l.connected, l.retry = time.Now(), false, backoff.Retry{}
			fallthrough
		case time.Since(l.goneSince) < disconnectAfter:
			due = backoff.Earliest(due, l.goneSince.Add(disconnectAfter))
		default:
			// If this fails, the next sandbox with the address replaces the link.
			_ = m.config.Path.Disconnect(address)
			m.addresses.unreserve(address)
			delete(m.links, address)
		}
	}
	return due
}

func (m *Manager) connectOne(pod *services.Backend, address netip.Addr, l *link) {
	sandbox := podnet.Sandbox{ID: string(l.sandbox), PID: l.pid, Namespace: pod.Sandbox.NetworkNamespace, Address: address, Foreign: l.foreign}
	if security := pod.Object.Spec.SecurityContext; security != nil {
		for _, sysctl := range security.Sysctls {
			if podnet.OfInterface(sysctl) {
				sandbox.Sysctls = append(sandbox.Sysctls, sysctl)
			}
		}
	}
	var err error
	l.name, err = m.config.Path.Connect(sandbox)
	if l.retry.Note(err, linkRetry); l.bypassed() {
		identity := container.PodIdentity{UID: pod.UID, Namespace: pod.Object.Namespace, Name: pod.Object.Name}
		m.config.Events.Pod(identity).Warningf(reason.Unsupported, "the pod has no Services, host ports, DNS or policies: %v", err)
	}
	l.connected = err == nil
}
