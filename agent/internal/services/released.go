package services

import (
	"net/netip"

	"podagent/agent/container"
)

// DataPath and Rules only keep the type of the field agent.Config.DataPath as it was released.
type (
	DataPath interface {
		Program(container.SandboxStatus, Rules) error
		Connections(container.SandboxStatus) ([]netip.AddrPort, error)
	}
	Rules struct {
		ClusterIP netip.Addr
		Routes    []Route
	}
)
