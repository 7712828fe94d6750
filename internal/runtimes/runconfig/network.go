package runconfig

import (
	"net/netip"

	"podagent/agent/container"
)

// HasAddress reports whether a sandbox's Network is an address that the agent has chosen.
func HasAddress(sandbox container.Meta) bool {
	if sandbox.Network == "" {
		return false
	}
	_, err := netip.ParseAddr(sandbox.Network)
	return err == nil
}
