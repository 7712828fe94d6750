// Package ports shares out host ports, and finds who holds one that a pod wants.
package ports

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
	"podagent/internal/common/errclass"
	"podagent/internal/host/hostnet"
	"podagent/manifests"
)

// ErrTaken marks a host port that cannot be had. The text names its holder.
var ErrTaken = errors.New("host port unavailable")

// Checker answers for every pod of one agent.
type Checker struct {
	runtime container.Runtime
	local   bool

	mu       sync.Mutex
	claims   map[types.UID]claim
	waiting  map[types.UID]wait
	reserved map[manifests.Key][]container.PortMapping
}

// wait is an edit that only one other pod's ports hold up.
type wait struct {
	holder types.UID
	wants  []container.PortMapping
}

// NewChecker returns a checker. local says that the runtime publishes ports on
// this machine, so that ports held by plain processes can be found too.
func NewChecker(runtime container.Runtime, local bool) *Checker {
	return &Checker{runtime: runtime, local: local, claims: map[types.UID]claim{}, waiting: map[types.UID]wait{}, reserved: map[manifests.Key][]container.PortMapping{}}
}

// Check returns an ErrTaken if anyone but pod holds one of the ports.
func (c *Checker) Check(ctx context.Context, pod types.UID, wants []container.PortMapping) error {
	clashes, err := c.clashes(ctx, pod, wants)
	if err != nil || len(clashes) == 0 {
		return err
	}
	return clashes[0].err
}

// ClaimForEdit is Check and Claim for a running pod that is about to give up
// its own ports. Call Forget when the edit no longer waits.
func (c *Checker) ClaimForEdit(ctx context.Context, pod container.PodIdentity, wants []container.PortMapping) error {
	c.Forget(pod.UID)
	clashes, err := c.clashes(ctx, pod.UID, wants)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if clashes = append(clashes, c.claimClashes(pod.UID, wants)...); len(clashes) > 0 {
		first := clashes[0]
		if first.pod == "" || slices.ContainsFunc(clashes, func(other clash) bool { return other.pod != first.pod }) {
			return first.err
		}
		if own := (wait{holder: first.pod, wants: wants}); !c.closesCircle(pod.UID, own) {
			c.waiting[pod.UID] = own
			return first.err
		}
	}
	c.extend(pod, wants)
	return nil
}

// closesCircle finds pods that trade ports. They would wait for each other for
// ever, so the last of them goes ahead.
func (c *Checker) closesCircle(pod types.UID, own wait) bool {
	next := own.holder
	for range len(c.waiting) {
		other, waits := c.waiting[next]
		if !waits || slices.ContainsFunc(own.wants, func(port container.PortMapping) bool { return overlapsAny(port, other.wants) }) {
			return false
		}
		if next = other.holder; next == pod {
			return true
		}
	}
	return false
}

// Forget ends a pod's wait.
func (c *Checker) Forget(pod types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.waiting, pod)
}

type clash struct {
	// pod is set when the holder is one of the agent's.
	pod types.UID
	err error
}

func (c *Checker) clashes(ctx context.Context, pod types.UID, wants []container.PortMapping) ([]clash, error) {
	if len(wants) == 0 {
		return nil, nil
	}
	neighbours, err := c.runtime.ListAllContainers(ctx)
	if err != nil {
		return nil, err
	}
	var found []clash
	for _, port := range wants {
		published := false
		for _, neighbour := range neighbours {
			if !overlapsAny(port, neighbour.Ports) {
				continue
			}
			published = true
			if owner := neighbour.Pod; owner == nil {
				found = append(found, clash{err: held(port, "container "+neighbour.Name)})
			} else if owner.UID != pod {
				found = append(found, heldByPod(port, *owner))
			}
		}
		if !c.local {
			continue
		}
		switch err := hostnet.TryBind(ctx, port); {
		case errors.Is(err, syscall.EADDRINUSE) && !published:
			found = append(found, clash{err: held(port, "a process on this machine")})
		case errors.Is(err, syscall.EADDRNOTAVAIL):
			found = append(found, clash{err: errclass.Errorf(ErrTaken, "hostIP %s is not an address of this machine: correct it or leave it out", port.HostIP)})
		}
	}
	return found, nil
}

func heldByPod(port container.PortMapping, pod container.PodIdentity) clash {
	return clash{pod: pod.UID, err: held(port, podspec.Describe(pod))}
}

func held(port container.PortMapping, holder string) error {
	return errclass.Errorf(ErrTaken, "host port %d/%s is held by %s: stop that, or choose another port",
		port.HostPort, strings.ToLower(string(port.Protocol)), holder)
}

func overlapsAny(port container.PortMapping, others []container.PortMapping) bool {
	return slices.ContainsFunc(others, port.Overlaps)
}
