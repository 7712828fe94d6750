package services

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/common/backoff"
)

// The first pause lets a connection that met the old rules show up.
const (
	firstDrainPause   = 50 * time.Millisecond
	longestDrainPause = 500 * time.Millisecond
)

// gatewayView is what Drain needs to know of a Service that is not headless.
type gatewayView struct {
	service *corev1.Service
	// earlier holds its versions before, if any.
	earlier []*corev1.Service
	sandbox container.SandboxStatus
	// rules is nil while they are unknown or being replaced.
	rules *Rules
	// idle means that it is known to carry nothing.
	idle bool
}

func (e *entry) gatewayView() gatewayView {
	view := gatewayView{service: e.Object, earlier: e.drained, sandbox: e.Gateway, idle: e.unsupported || e.seen && e.Gateway.ID == ""}
	if !e.running {
		view.rules = e.applied
	}
	return view
}

// leadsTo returns the test for an endpoint being the pod's.
func (g gatewayView) leadsTo(pod Backend) func(netip.AddrPort) bool {
	address := addressOf(pod.Sandbox.IP)
	return func(endpoint netip.AddrPort) bool {
		if endpoint.Addr() != address || !pod.Object.Spec.HostNetwork {
			return endpoint.Addr() == address
		}
		return selects(g.service, pod.Object) && slices.ContainsFunc(g.service.Spec.Ports, func(port corev1.ServicePort) bool {
			return targetPort(port, pod.Object) == endpoint.Port()
		})
	}
}

// Drain is for a pod that the World shows as Leaving. It returns when no gateway
// sends it new connections and those that it has have ended, or at the limit.
func (m *Manager) Drain(ctx context.Context, uid types.UID, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var pod Backend
	var gateways []gatewayView
	_, err := m.awaitView(ctx, func(v *view) bool {
		gateways = nil
		at := slices.IndexFunc(v.pods, func(pod Backend) bool { return pod.UID == uid })
		if at < 0 {
			return true
		}
		pod = v.pods[at]
		for _, g := range v.gateways {
			selected := selects(g.service, pod.Object) || anySelects(g.earlier, pod.Object)
			switch {
			case g.idle:
			case g.rules == nil && selected, g.rules != nil && g.rules.sendTo(g.leadsTo(pod)):
				return false
			case selected:
				gateways = append(gateways, g)
			}
		}
		return true
	})
	for pauses := 1; err == nil && len(gateways) > 0; pauses++ {
		if !backoff.Sleep(ctx, backoff.Delay(pauses, firstDrainPause, longestDrainPause)) {
			return
		}
		gateways = slices.DeleteFunc(gateways, func(g gatewayView) bool {
			open, err := m.config.DataPath.Connections(g.sandbox)
			if err != nil {
				return errors.Is(err, errNotHere) || errors.Is(err, ErrUnsupported)
			}
			return !slices.ContainsFunc(open, g.leadsTo(pod))
		})
	}
}
