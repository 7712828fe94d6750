// Package ports finds out who holds a host port that a pod wants.
package ports

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/errclass"
)

// ErrTaken marks a host port that cannot be had. The text names its holder.
var ErrTaken = errors.New("host port unavailable")

// Checker answers for every pod of one agent.
type Checker struct {
	runtime container.Runtime
	local   bool

	mu      sync.Mutex
	waiting map[types.UID]wait
}

// wait is an edit that only one other pod's ports hold up.
type wait struct {
	holder types.UID
	wants  []container.PortMapping
}

// NewChecker returns a checker. local says that the runtime publishes ports on
// this machine, so that ports held by plain processes can be found too.
func NewChecker(runtime container.Runtime, local bool) *Checker {
	return &Checker{runtime: runtime, local: local, waiting: map[types.UID]wait{}}
}

// Check returns an ErrTaken if anyone but pod holds one of the ports.
func (c *Checker) Check(ctx context.Context, pod types.UID, wants []container.PortMapping) error {
	clashes, err := c.clashes(ctx, pod, wants)
	if err != nil || len(clashes) == 0 {
		return err
	}
	return clashes[0].err
}

// CheckEdit is Check for a running pod that is about to give up its own ports.
// Pods that trade ports would wait for each other for ever, so the one that
// closes such a circle may go ahead. Call Forget when the edit no longer waits.
func (c *Checker) CheckEdit(ctx context.Context, pod types.UID, wants []container.PortMapping) error {
	c.Forget(pod)
	clashes, err := c.clashes(ctx, pod, wants)
	if err != nil || len(clashes) == 0 {
		return err
	}
	first := clashes[0]
	if first.pod == "" || slices.ContainsFunc(clashes, func(other clash) bool { return other.pod != first.pod }) {
		return first.err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for next, steps := first.pod, 0; steps < len(c.waiting); steps++ {
		other, waits := c.waiting[next]
		if !waits || slices.ContainsFunc(wants, func(port container.PortMapping) bool { return overlapsAny(port, other.wants) }) {
			break
		}
		if next = other.holder; next == pod {
			return nil
		}
	}
	c.waiting[pod] = wait{holder: first.pod, wants: wants}
	return first.err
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
				found = append(found, clash{pod: owner.UID, err: held(port, "pod "+owner.Namespace+"/"+owner.Name)})
			}
		}
		if !c.local {
			continue
		}
		switch err := tryBind(ctx, port); {
		case errors.Is(err, syscall.EADDRINUSE) && !published:
			found = append(found, clash{err: held(port, "a process on this machine")})
		case errors.Is(err, syscall.EADDRNOTAVAIL):
			found = append(found, clash{err: errclass.Errorf(ErrTaken, "hostIP %s is not an address of this machine: correct it or leave it out", port.HostIP)})
		}
	}
	return found, nil
}

func held(port container.PortMapping, holder string) error {
	return errclass.Errorf(ErrTaken, "host port %d/%s is held by %s: stop that, or choose another hostPort",
		port.HostPort, strings.ToLower(string(port.Protocol)), holder)
}

func overlapsAny(port container.PortMapping, others []container.PortMapping) bool {
	everywhere := func(ip string) bool { return ip == "" || net.ParseIP(ip).IsUnspecified() }
	return slices.ContainsFunc(others, func(other container.PortMapping) bool {
		return other.HostPort == port.HostPort && other.Protocol == port.Protocol &&
			(everywhere(port.HostIP) || everywhere(other.HostIP) || net.ParseIP(port.HostIP).Equal(net.ParseIP(other.HostIP)))
	})
}

func tryBind(ctx context.Context, port container.PortMapping) error {
	address := net.JoinHostPort(port.HostIP, strconv.Itoa(int(port.HostPort)))
	var (
		config net.ListenConfig
		socket io.Closer
		err    error
	)
	switch port.Protocol {
	case corev1.ProtocolTCP:
		socket, err = config.Listen(ctx, "tcp", address)
	case corev1.ProtocolUDP:
		socket, err = config.ListenPacket(ctx, "udp", address)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return socket.Close()
}
