package network

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/network/ports"
	"podagent/agent/internal/services"
	"podagent/agent/internal/wakeup"
	"podagent/internal/common/backoff"
	"podagent/internal/common/safetext"
	"podagent/internal/podnet"
)

// handoverPause is between two looks at a gateway's connections. The first lets one that met no rule show up.
const handoverPause = 2 * time.Second

// gateways are the sandboxes in which the first release carried each Service's traffic. The table takes
// their new connections at once, and each is removed when those that it has have ended.
type gateways struct {
	wake wakeup.Signal

	mu   sync.Mutex
	pods map[types.UID]container.Pod
}

// TakeGateways takes them out of a full listing of the runtime.
func (m *Manager) TakeGateways(listing []container.Pod) (rest []container.Pod) {
	found := map[types.UID]container.Pod{}
	for _, pod := range listing {
		if _, isGateway := ports.ServiceOfGateway(pod.Name); isGateway {
			found[pod.UID] = pod
		} else {
			rest = append(rest, pod)
		}
	}
	g := &m.gateways
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(found)+len(g.pods) > 0 {
		m.Wake()
	}
	g.pods = found
	return rest
}

func (g *gateways) list() []container.Pod {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.pods))
}

func runningSandbox(pod container.Pod) container.ID {
	for _, sandbox := range pod.Sandboxes {
		if sandbox.State == container.StateRunning {
			return sandbox.ID
		}
	}
	return ""
}

// handover returns the cluster IPs that a running gateway holds.
func (g *gateways) handover(table *services.Table) (addresses []netip.Addr) {
	for _, pod := range g.list() {
		name, _ := ports.ServiceOfGateway(pod.Name)
		if address := table.ClusterIP(pod.Namespace, name); runningSandbox(pod) != "" && address.IsValid() && !table.Subnet().Contains(address) {
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses
}

// retireGateways also gives the runtime's network back, as pods and cluster IPs leave that.
func (m *Manager) retireGateways(ctx context.Context) {
	released := ""
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.gateways.wake:
		}
		if v := m.view.Load(); v.world.Stale || m.mode.Load() == nil || len(m.gateways.list()) == 0 && (!m.IsOwn() || released == v.inheritance()) {
			continue
		}
		if !backoff.Sleep(ctx, handoverPause) {
			return
		}
		for _, pod := range m.gateways.list() {
			if m.hasHandedOver(ctx, pod) {
				m.removeGateway(ctx, pod)
			}
		}
		if v := m.view.Load(); len(m.gateways.list()) > 0 {
			m.gateways.wake.Raise()
		} else if m.IsOwn() && !v.world.Stale {
			if err := m.config.Ceder.ReleaseNetwork(ctx, v.inherited); err != nil && ctx.Err() == nil {
				glog.Warning(safetext.Line(err.Error()))
			}
			released = v.inheritance()
		}
	}
}

// inheritance differs when something has left the runtime's network.
func (v *view) inheritance() string {
	pods := 0
	for _, pod := range v.world.Pods {
		if pod.Sandbox.Network == "" {
			pods++
		}
	}
	return fmt.Sprint(pods, v.inherited)
}

func (m *Manager) hasHandedOver(ctx context.Context, pod container.Pod) bool {
	v, sandbox := m.view.Load(), runningSandbox(pod)
	name, _ := ports.ServiceOfGateway(pod.Name)
	at := slices.IndexFunc(v.Statuses, func(s services.Status) bool { return s.Namespace == pod.Namespace && s.Name == name })
	switch {
	case v.world.Stale:
		return false
	case at < 0 || sandbox == "" || v.Republished(pod.Namespace, name) || !m.IsOwn():
		return true
	case !v.Statuses[at].Settled:
		return false
	}
	status, err := m.config.Runtime.SandboxStatus(ctx, sandbox)
	if err != nil {
		return false
	}
	// One that cannot be looked into has no rules either.
	open, _ := m.config.ConnectionsIn(podnet.Sandbox{ID: string(sandbox), PID: status.PID, Namespace: status.NetworkNamespace})
	return len(open) == 0
}

func (m *Manager) removeGateway(ctx context.Context, pod container.Pod) {
	for _, sandbox := range pod.Sandboxes {
		if err := m.config.Runtime.RemovePod(ctx, sandbox.ID); err != nil {
			glog.V(1).Infof("Cannot remove %s yet: %s", safetext.Line(pod.FullName()), safetext.Line(err.Error()))
			return
		}
	}
	m.gateways.mu.Lock()
	delete(m.gateways.pods, pod.UID)
	m.gateways.mu.Unlock()
	m.config.PortsFreed()
	m.Wake()
}
