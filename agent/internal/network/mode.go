package network

import (
	"context"
	"errors"
	"fmt"

	"podagent/agent/internal/reason"
	"podagent/internal/podnet"
	"podagent/internal/runtimes/capabilities"
)

// mode says who runs the pods' network. It is nil until the runtime has answered.
type mode struct {
	// lacking says why the agent cannot, and so leaves that to the runtime.
	lacking error
	capabilities.CededNetwork
}

// Prepare learns whether the agent can run the network. No pod may be looked at until it has returned nil.
func (m *Manager) Prepare(ctx context.Context) error {
	before := m.mode.Load()
	// A CRI runtime can be given its network while it runs.
	if before != nil && (before.lacking != nil || !before.Foreign || before.Subnet.IsValid()) {
		return nil
	}
	var next mode
	if m.config.Ceder == nil {
		next.lacking = fmt.Errorf("%w: this runtime keeps that to itself, or is not on this machine", podnet.ErrUnsupported)
	} else if before == nil {
		next.lacking = m.config.Rehearse()
	}
	if next.lacking == nil {
		var err error
		switch next.CededNetwork, err = m.config.Ceder.CededNetwork(ctx); {
		case err != nil && before != nil:
			return nil
		case errors.Is(err, errors.ErrUnsupported):
			next.lacking = fmt.Errorf("%w: %w", podnet.ErrUnsupported, err)
		case err != nil:
			return err
		}
	}
	if next.lacking != nil && m.config.Ceder != nil {
		m.config.Events.Node().Warningf(reason.Unsupported, "%v; pods use the runtime's network, with no Services, DNS or policies", next.lacking)
	}
	if before == nil || *before != next {
		m.mode.Store(&next)
		m.Wake()
	}
	return nil
}

// IsOwn reports whether the agent is known to run the network.
func (m *Manager) IsOwn() bool {
	mode := m.mode.Load()
	return mode != nil && mode.lacking == nil
}

func (m *Manager) preference() podnet.Preference {
	mode, preference := m.mode.Load(), podnet.Preference{Stored: m.services.Subnet().Prefix}
	if mode.Foreign {
		preference.Avoid = append(preference.Avoid, mode.Subnet, m.config.PodCIDR)
	} else {
		preference.Required = m.config.PodCIDR
	}
	return preference
}
