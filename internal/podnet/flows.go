package podnet

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/host/hostnet"
	"podagent/internal/host/netns"
)

// From this state of conntrack on, both sides have closed.
const tcpLastAck = 6

// flow is a connection that the kernel tracks.
type flow struct {
	*netlink.ConntrackFlow
}

func (f flow) asked() netip.AddrPort {
	return netip.AddrPortFrom(addrOf(f.Forward.DstIP), f.Forward.DstPort)
}

func (f flow) endpoint() netip.AddrPort {
	return netip.AddrPortFrom(addrOf(f.Reverse.SrcIP), f.Reverse.SrcPort)
}

// tracker keeps a socket to conntrack. To close one just after a transaction
// waits until the kernel has freed the old rules, and holds up the next transaction.
type tracker struct {
	mutex  sync.Mutex
	handle *netlink.Handle
}

func (t *tracker) do(work func(*netlink.Handle) error) (err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.handle == nil {
		if t.handle, err = netlink.NewHandle(unix.NETLINK_NETFILTER); err != nil {
			return err
		}
	}
	return work(t.handle)
}

func (t *tracker) hangUp() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.handle != nil {
		t.handle.Close()
	}
	t.handle = nil
}

// Connections implements Path.
func (k *Kernel) Connections() (open []netip.AddrPort, err error) {
	err = k.tracker.do(func(handle *netlink.Handle) (err error) {
		open, err = openConnections(handle)
		return err
	})
	return open, err
}

func openConnections(handle *netlink.Handle) (open []netip.AddrPort, err error) {
	flows, err := listed(func() ([]*netlink.ConntrackFlow, error) {
		return handle.ConntrackTableList(netlink.ConntrackTable, netlink.FAMILY_V4)
	})
	for _, entry := range flows {
		if tcp, isTCP := entry.ProtoInfo.(*netlink.ProtoInfoTCP); isTCP && tcp.State < tcpLastAck {
			if f := (flow{entry}); f.asked() != f.endpoint() {
				open = append(open, f.endpoint())
			}
		}
	}
	return open, err
}

// ConnectionsIn is Connections in another network namespace.
func ConnectionsIn(sandbox Sandbox) (open []netip.AddrPort, err error) {
	var namespace *os.File
	if namespace, err = namespaceOf(sandbox); err != nil {
		return nil, err
	}
	defer namespace.Close()
	err = netns.Do(namespace, func() (err error) {
		open, err = openConnections(&netlink.Handle{})
		return err
	})
	return open, err
}

type flowFilter func(flow) bool

func (test flowFilter) MatchConntrackFlow(entry *netlink.ConntrackFlow) bool {
	return entry.Forward.Protocol == unix.IPPROTO_UDP && test(flow{entry})
}

// forgetStaleFlows makes UDP clients meet the new rules. One that keeps sending from one port
// would otherwise keep its old endpoint, or lack of one, for ever. before is nil if unknown.
func (k *Kernel) forgetStaleFlows(before *Rules, after Rules) error {
	now, changed := udpRoutes(after), map[Front]bool{}
	var was map[Front][]netip.AddrPort
	if before != nil {
		was = udpRoutes(*before)
	}
	for _, routes := range []map[Front][]netip.AddrPort{was, now} {
		for front := range routes {
			_, had := was[front]
			if _, has := now[front]; had != has || !slices.Equal(was[front], now[front]) {
				changed[front] = true
			}
		}
	}
	if before != nil && len(changed) == 0 {
		return nil
	}
	host, pods := hostnet.Addresses(), map[netip.Addr]Pod{}
	for _, pod := range after.Pods {
		pods[pod.Address] = pod
	}
	stale := flowFilter(func(f flow) bool {
		front := Front{f.asked().Addr(), corev1.ProtocolUDP, f.asked().Port()}
		local := front.Address.IsLoopback() || slices.Contains(host, front.Address)
		if _, specific := now[front]; !specific && !changed[front] && local {
			front.Address = netip.Addr{}
		}
		if changed[front] {
			return !slices.Contains(now[front], f.endpoint())
		}
		if before != nil {
			return false
		}
		_, toPod := pods[f.endpoint().Addr()]
		if f.asked() != f.endpoint() {
			// Its route has gone since the last run.
			return toPod || k.subnet.Contains(f.endpoint().Addr()) || k.subnet.Contains(f.asked().Addr())
		}
		// What left while the table was gone was not masqueraded.
		return pods[addrOf(f.Forward.SrcIP)].Masquerade && !toPod && !local && f.Forward.SrcIP.Equal(f.Reverse.DstIP)
	})
	err := k.tracker.do(func(handle *netlink.Handle) error {
		_, err := handle.ConntrackDeleteFilters(netlink.ConntrackTable, netlink.FAMILY_V4, stale)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot end old UDP flows: %w", err)
	}
	return nil
}

func udpRoutes(rules Rules) map[Front][]netip.AddrPort {
	routes := map[Front][]netip.AddrPort{}
	for _, route := range rules.Routes {
		if route.Protocol == corev1.ProtocolUDP {
			routes[route.Front] = route.Endpoints
		}
	}
	return routes
}
