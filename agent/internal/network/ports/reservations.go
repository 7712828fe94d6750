package ports

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/manifests"
)

// Reserve sets the host ports that a workload has served on. They stay its own while it has no
// pod, so that none is snatched in the middle of a rollout. It reports whether that gave any up.
func (c *Checker) Reserve(workload manifests.Key, ports []container.PortMapping) (freed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	freed = len(c.reserved[workload]) > 0 && !slices.Equal(c.reserved[workload], ports)
	if c.reserved[workload] = ports; len(ports) == 0 {
		delete(c.reserved, workload)
	}
	return freed
}

// Unreserved returns an ErrTaken if a workload other than owner has one of the ports, and pod has not.
func (c *Checker) Unreserved(pod types.UID, owner manifests.Key, wants []container.PortMapping) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, port := range wants {
		if slices.Contains(c.claims[pod].ports, port) || overlapsAny(port, c.reserved[owner]) {
			continue
		}
		for workload, ports := range c.reserved {
			if overlapsAny(port, ports) {
				return held(port, workload.String())
			}
		}
	}
	return nil
}
