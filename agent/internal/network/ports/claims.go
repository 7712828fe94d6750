package ports

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
)

// claim is a pod's right to its ports. It outlasts the pod's sandbox, so that
// a pod which waits for a port cannot snatch it during an edit or a reboot.
type claim struct {
	pod   container.PodIdentity
	ports []container.PortMapping
}

// Claimed returns the ports that a pod has a right to.
func (c *Checker) Claimed(pod types.UID) []container.PortMapping {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.claims[pod].ports
}

// Hold sets a pod's claim to ports that it is known to have, whoever else wants
// them. It reports whether that gave any up.
func (c *Checker) Hold(pod container.PodIdentity, ports []container.PortMapping) (freed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	freed = slices.ContainsFunc(c.claims[pod.UID].ports, func(port container.PortMapping) bool { return !slices.Contains(ports, port) })
	if len(ports) == 0 {
		delete(c.claims, pod.UID)
	} else {
		c.claims[pod.UID] = claim{pod, ports}
	}
	return freed
}

// Narrow is Hold for the part of a pod's claim that lies within ports.
func (c *Checker) Narrow(pod container.PodIdentity, ports []container.PortMapping) (freed bool) {
	return c.Hold(pod, slices.DeleteFunc(slices.Clone(c.Claimed(pod.UID)), func(port container.PortMapping) bool { return !overlapsAny(port, ports) }))
}

// Claim adds ports to a pod's claim, or returns an ErrTaken. It does not ask the runtime.
func (c *Checker) Claim(pod container.PodIdentity, wants []container.PortMapping) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if clashes := c.claimClashes(asker{uid: pod.UID}, wants); len(clashes) > 0 {
		return clashes[0].err
	}
	c.extend(pod, wants)
	return nil
}

func (c *Checker) extend(pod container.PodIdentity, wants []container.PortMapping) {
	ports := slices.Clone(c.claims[pod.UID].ports)
	for _, port := range wants {
		if !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	if len(ports) > 0 {
		c.claims[pod.UID] = claim{pod, ports}
	}
}

func (c *Checker) claimClashes(who asker, wants []container.PortMapping) []clash {
	var found []clash
	for _, port := range wants {
		for _, other := range c.claims {
			if overlapsAny(port, other.ports) && c.isRival(who, other.pod) && !slices.Contains(c.claims[who.uid].ports, port) {
				found = append(found, heldByPod(port, other.pod))
			}
		}
	}
	// Of pods that share a port, the same one is named each time.
	slices.SortStableFunc(found, func(a, b clash) int { return cmp.Compare(a.pod, b.pod) })
	return found
}
