package podnet

import (
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// The sets and maps that the hooks go by.
const (
	setPods, setLinks = "pods", "links"
	// setSenders pairs each pod with its link, and setSelves with itself.
	setSenders, setSelves = "senders", "selves"
	setMasqueraded        = "masqueraded"
	// setHostBridges has the links that are named almost as Docker's bridges are.
	setHostBridges = "host-bridges"
	// setOutside has the endpoints that are not pods.
	setOutside                  = "outside"
	setClusterIPs, setHandover  = "cluster-ips", "handover"
	mapFronts, mapPublished     = "fronts", "published"
	mapIngress, mapEgress       = "isolated-ingress", "isolated-egress"
	chainRoute, chainRefuse     = "route", "refuse"
	chainFromPod, chainPodFlows = "from-pod", "pod-flows"
)

// addHooks adds the chains that are the same whatever is declared.
func (k *Kernel) addHooks(l layout) {
	add := func(name string, hook *nftables.Chain, build func() []rule) {
		l.chains[name] = chain{hook, k.subnet.String(), build}
	}
	hook := func(kind nftables.ChainType, at *nftables.ChainHook, priority nftables.ChainPriority) *nftables.Chain {
		return &nftables.Chain{Type: kind, Hooknum: at, Priority: &priority}
	}
	// Each comes just before its like in iptables.
	const filter, nat, early = nftables.ChainTypeFilter, nftables.ChainTypeNAT, 5
	add("arrive", hook(filter, nftables.ChainHookPrerouting, *nftables.ChainPriorityRaw-early), k.arrive)
	add("route-arriving", hook(nat, nftables.ChainHookPrerouting, *nftables.ChainPriorityNATDest-early), routeArriving)
	add("route-own", hook(nat, nftables.ChainHookOutput, *nftables.ChainPriorityNATDest-early), func() []rule { return []rule{goTo(chainRoute)} })
	add("filter-forward", hook(filter, nftables.ChainHookForward, -early), k.forward)
	add("filter-input", hook(filter, nftables.ChainHookInput, -early), k.input)
	add("filter-output", hook(filter, nftables.ChainHookOutput, -early), k.output)
	add("leave", hook(nat, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource-early), k.leave)
	add(chainFromPod, nil, k.fromPod)
	add(chainRoute, nil, k.route)
	add(chainRefuse, nil, k.refuse)
	add(chainPodFlows, nil, podFlows)
}

// pass has the agent's rule in iptables accept a packet too.
func pass() rule { return when(setMark(Mark), accept) }

// arrive makes a pod's address proof of who sent a packet.
func (k *Kernel) arrive() []rule {
	return []rule{
		when(destination.isLoopback(), inLink.in(setLinks), drop),
		when(source.isLoopback(), inLink.in(setLinks), drop),
		when(allIn(setSenders, inLink, source), goTo(chainFromPod)),
		when(source.in(setPods), drop),
		when(inLink.is([]byte(k.linkPrefix())), drop),
	}
}

func (k *Kernel) fromPod() []rule {
	return []rule{
		// Policies know the DNS server by this address, which it is about to lose.
		when(destination.is(k.subnet.DNS().AsSlice()), dispatch(mapEgress, source)),
		when(destination.in(setPods), pass()),
	}
}

func routeArriving() []rule {
	return []rule{
		// The kernel drops this as it is, but would not once it is translated.
		when(destination.isLoopback(), accept),
		when(destination.in(setClusterIPs), source.notIn(setPods), accept),
		goTo(chainRoute),
	}
}

func (k *Kernel) route() []rule {
	const syn, ack = 0x02, 0x10
	gateway := k.subnet.Gateway()
	return []rule{
		when(destination.in(setHandover), protocol.is([]byte{unix.IPPROTO_TCP}), tcpFlags.masked([]byte{syn | ack}, expr.CmpOpNeq, []byte{syn}), accept),
		dispatch(mapFronts, destination, protocol, port),
		when(destination.in(setClusterIPs), goTo(chainRefuse)),
		when(destination.is(gateway.AsSlice()), port.is(bigEndian(DNSPort)), accept),
		when(toHost, dispatch(mapPublished, protocol, port)),
	}
}

// refuse has the host's kernel answer, as it does for any closed port, and for a ping.
func (k *Kernel) refuse() []rule {
	closed := netip.AddrPortFrom(k.subnet.Gateway(), closedPort)
	return []rule{
		when(protocol.is(protocolNumber(corev1.ProtocolTCP)), sendTo(closed)),
		when(protocol.is(protocolNumber(corev1.ProtocolUDP)), sendTo(closed)),
		when(protocol.is([]byte{unix.IPPROTO_ICMP}), sendTo(netip.AddrPortFrom(closed.Addr(), 0))),
		drop,
	}
}

func (k *Kernel) forward() []rule {
	own := []byte(k.linkPrefix())
	return []rule{
		when(known, goTo(chainPodFlows)),
		// It would not be translated, and its receiver would answer with a reset.
		when(invalid, inLink.is(own), drop),
		when(invalid, outLink.is(own), drop),
		when(allIn(setSelves, source, destination), pass()),
		dispatch(mapEgress, source),
		dispatch(mapIngress, destination),
		when(translated, destination.in(setPods), pass()),
		when(translated, allIn(setOutside, destination, port), pass()),
		when(source.notIn(setPods), outLink.is(own), drop),
		when(source.notIn(setPods), outLink.is(linkKey(k.anchorName())), drop),
		// Docker's rules decide who reaches its other containers.
		when(outLink.notIn(setLinks), outLink.is(linkKey("docker0")), accept),
		when(outLink.notIn(setLinks), outLink.is([]byte(bridgePrefix)), outLink.notIn(setHostBridges), accept),
		when(source.in(setPods), pass()),
	}
}

// podFlows is for connections that were let through at their start.
func podFlows() []rule {
	return []rule{when(source.in(setPods), pass()), when(destination.in(setPods), pass()), when(translated, pass())}
}

func (k *Kernel) input() []rule {
	gateway := destination.is(k.subnet.Gateway().AsSlice())
	return []rule{
		when(known, goTo(chainPodFlows)),
		// Policies have seen what is for the DNS server, and need not see what is refused.
		when(gateway, translated, port.is(bigEndian(DNSPort)), pass()),
		when(gateway, translated, port.is(bigEndian(closedPort)), pass()),
		when(gateway, translated, protocol.is([]byte{unix.IPPROTO_ICMP}), pass()),
		when(gateway, port.is(bigEndian(DNSPort)), inLink.isNot(linkKey("lo")), drop),
		dispatch(mapEgress, source),
		when(translated, allIn(setOutside, destination, port), pass()),
	}
}

func (k *Kernel) output() []rule {
	return []rule{when(source.is(k.subnet.Relay().AsSlice()), state.hasBit(expr.CtStateBitNEW), dispatch(mapIngress, destination))}
}

func (k *Kernel) leave() []rule {
	asGateway, masquerade := sendAs(&expr.Immediate{Register: 1, Data: k.subnet.Gateway().AsSlice()}), rule{&expr.Masq{}}
	return []rule{
		// A pod could answer neither itself nor the host's loopback through the table.
		when(allIn(setSelves, source, destination), asGateway),
		when(source.isLoopback(), destination.in(setPods), asGateway),
		// This changes nothing, and so keeps the runtime's rules from masquerading it.
		when(source.in(setPods), destination.in(setPods), sendAs(source.load(1))),
		when(translated, allIn(setOutside, destination, port), outLink.isNot(linkKey("lo")), masquerade),
		when(source.in(setMasqueraded), outLink.notIn(setLinks), masquerade),
	}
}
