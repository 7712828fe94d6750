package podnet

import (
	"fmt"
	"net/netip"
	"os"
	"slices"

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

// Connections implements Path.
func (*Kernel) Connections() ([]netip.AddrPort, error) { return openConnections() }

func openConnections() (open []netip.AddrPort, err error) {
	flows, err := listed(func() ([]*netlink.ConntrackFlow, error) {
		return netlink.ConntrackTableList(netlink.ConntrackTable, netlink.FAMILY_V4)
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
		open, err = openConnections()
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
			if !slices.Equal(was[front], now[front]) {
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
	_, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, netlink.FAMILY_V4, flowFilter(func(f flow) bool {
		front := Front{f.asked().Addr(), corev1.ProtocolUDP, f.asked().Port()}
		local := front.Address.IsLoopback() || slices.Contains(host, front.Address)
		if _, specific := now[front]; !specific && !changed[front] && local {
			front.Address = netip.Addr{}
		}
		if changed[front] {
			return !slices.Contains(now[front], f.endpoint())
		}
		// What left while the table was gone was not masqueraded.
		_, toPod := pods[f.endpoint().Addr()]
		return before == nil && pods[addrOf(f.Forward.SrcIP)].Masquerade && !toPod && !local && f.asked() == f.endpoint() && f.Forward.SrcIP.Equal(f.Reverse.DstIP)
	}))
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
