package reset

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/services"
	"podagent/agent/internal/store"
	"podagent/internal/common/errclass"
	"podagent/internal/host/hostnet"
	"podagent/internal/host/tcptable"
	"podagent/manifests"
)

// standing is what decides a pod's turn.
type standing struct {
	priority int32
	// exposed is set if a Service or a host port leads to it.
	exposed bool
	// addresses are its own and its Services', with the port 0 for any, and its host ports.
	addresses []netip.AddrPort
	// calls has the far ends of the connections that it has opened, each also with the port 0.
	calls map[netip.AddrPort]bool
}

// waves returns the pods in groups that stop one after another: by priority, and clients before their servers.
func waves(pods []*member) (all [][]*member) {
	needs := map[*member][]*member{}
	for _, pod := range pods {
		needs[pod] = serversOf(pod, pods)
	}
	for len(pods) > 0 {
		lowest := slices.MinFunc(pods, func(a, b *member) int { return cmp.Compare(a.priority, b.priority) }).priority
		due, later := split(pods, func(pod *member) bool { return pod.priority == lowest })
		// Pods that need each other stop together.
		waiting, wave := split(due, func(server *member) bool {
			return slices.ContainsFunc(due, func(client *member) bool {
				return slices.Contains(needs[client], server) && !slices.Contains(needs[server], client)
			})
		})
		// What is exposed may get a client at any time.
		if public, private := split(wave, func(pod *member) bool { return pod.exposed }); len(private) > 0 {
			wave, waiting = private, append(waiting, public...)
		}
		all, pods = append(all, wave), append(later, waiting...)
	}
	return all
}

// serversOf returns the pod, those that it is connected to, theirs, and so on.
func serversOf(pod *member, among []*member) []*member {
	found := []*member{pod}
	for i := 0; i < len(found); i++ {
		var servers []*member
		servers, among = split(among, func(server *member) bool {
			return slices.ContainsFunc(server.addresses, func(address netip.AddrPort) bool { return found[i].calls[address] })
		})
		found = append(found, servers...)
	}
	return found
}

func split(pods []*member, test func(*member) bool) (passed, failed []*member) {
	for _, pod := range pods {
		if test(pod) {
			passed = append(passed, pod)
		} else {
			failed = append(failed, pod)
		}
	}
	return passed, failed
}

// survey gives pods that run their standing. What it cannot learn only costs some of the order.
func survey(ctx context.Context, runtime container.Runtime, rootDir string, pods []*member) error {
	declared := store.EmptySnapshot()
	stored, damage, err := store.Open(rootDir)
	if err == nil {
		declared = stored.Snapshot()
	}
	clusterIP, addressErr := services.StoredAddress(rootDir)
	machine := hostnet.Addresses()
	for _, m := range pods {
		if spec := m.InForce(); spec != nil {
			m.priority = ptr.Deref(spec.Spec.Priority, 0)
			for e := range declared.OfKind(manifests.KindService) {
				if _, selected := services.Targets(e.Service, spec); selected {
					m.exposed, m.addresses = true, append(m.addresses, anyPort(clusterIP(e.Service)))
				}
			}
			for _, port := range podspec.Sandbox(spec).Ports {
				for _, address := range machine {
					m.exposed, m.addresses = true, append(m.addresses, netip.AddrPortFrom(address, uint16(port.HostPort)))
				}
			}
		}
		m.findConnections(ctx, runtime)
	}
	return errors.Join(damage, err, errclass.Ignore(fs.ErrNotExist, addressErr))
}

func (m *member) findConnections(ctx context.Context, runtime container.Runtime) {
	status, err := runtime.ContainerStatus(ctx, m.Containers[slices.IndexFunc(m.Containers, isRunning)].ID)
	if err != nil {
		return
	}
	if sandbox, err := runtime.SandboxStatus(ctx, status.Sandbox); err == nil {
		own, _ := netip.ParseAddr(sandbox.IP)
		m.addresses = append(m.addresses, anyPort(own))
	}
	m.calls = outgoing(slices.Collect(tcptable.Of("/proc/" + strconv.Itoa(status.PID))))
}

func anyPort(address netip.Addr) netip.AddrPort { return netip.AddrPortFrom(address, 0) }

// outgoing returns the far ends of the connections that no listener has accepted.
func outgoing(sockets []tcptable.Socket) map[netip.AddrPort]bool {
	listening, calls := map[uint16]bool{}, map[netip.AddrPort]bool{}
	for _, socket := range sockets {
		if socket.State == tcptable.Listening {
			listening[socket.Local.Port()] = true
		}
	}
	for _, socket := range sockets {
		if socket.State == tcptable.Established && !listening[socket.Local.Port()] {
			calls[socket.Remote], calls[anyPort(socket.Remote.Addr())] = true, true
		}
	}
	return calls
}
