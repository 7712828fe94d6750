package services

import (
	"net/netip"

	"podagent/agent/container"
)

type kernel struct{}

func (kernel) Program(container.SandboxStatus, Rules) error { return ErrUnsupported }

func (kernel) Connections(container.SandboxStatus) ([]netip.AddrPort, error) {
	return nil, ErrUnsupported
}
