package podnet

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"podagent/internal/host/hostnet"
)

// builder lays rules out as chains and sets.
type builder struct {
	layout
	pods map[netip.Addr]bool
	// ranges names the sets of the lists that were seen, since many pods share one.
	ranges map[rangeList]string
	host   []netip.Addr
}

type rangeList struct {
	first  *AddressRange
	length int
}

func (k *Kernel) layout(rules Rules) layout {
	b := builder{layout: layout{map[string]chain{}, map[string]*set{}}, pods: map[netip.Addr]bool{}, ranges: map[rangeList]string{}}
	k.addHooks(b.layout)
	address, join := nftables.TypeIPAddr, nftables.MustConcatSetType
	for name, key := range map[string]nftables.SetDatatype{
		setPods: address, setMasqueraded: address, setClusterIPs: address, setHandover: address,
		setSenders: join(nftables.TypeIFName, address), setSelves: join(address, address), setOutside: join(address, nftables.TypeInetService),
	} {
		b.sets[name] = &set{Set: nftables.Set{KeyType: key}}
	}
	for _, name := range []string{setLinks, setHostBridges} {
		b.sets[name] = &set{Set: nftables.Set{KeyType: nftables.TypeIFName, KeyByteOrder: binaryutil.NativeEndian}}
	}
	for _, bridge := range k.hostBridges {
		b.add(setHostBridges, linkKey(bridge), nil)
	}
	for name, key := range map[string]nftables.SetDatatype{
		mapIngress: address, mapEgress: address,
		mapFronts: join(address, nftables.TypeInetProto, nftables.TypeInetService), mapPublished: join(nftables.TypeInetProto, nftables.TypeInetService),
	} {
		b.sets[name] = &set{Set: nftables.Set{KeyType: key, IsMap: true, DataType: nftables.TypeVerdict}}
	}
	for _, pod := range rules.Pods {
		b.addPod(pod)
	}
	for _, clusterIP := range rules.ClusterIPs {
		b.add(setClusterIPs, clusterIP.AsSlice(), nil)
	}
	for _, clusterIP := range rules.Handover {
		b.add(setHandover, clusterIP.AsSlice(), nil)
	}
	for _, route := range rules.Routes {
		b.addRoute(route)
	}
	for _, isolation := range rules.Isolations {
		b.addIsolation(isolation)
	}
	return b.layout
}

// add takes a verdict for a map. That must follow from the key, since only keys are compared.
func (b *builder) add(name string, key []byte, verdict *expr.Verdict) {
	b.sets[name].elements = append(b.sets[name].elements, element{key: key, verdict: verdict})
}

func (b *builder) addPod(pod Pod) {
	address, link := pod.Address.AsSlice(), linkKey(pod.Link)
	b.pods[pod.Address] = true
	b.add(setPods, address, nil)
	b.add(setLinks, link, nil)
	b.add(setSenders, joined(link, address), nil)
	b.add(setSelves, joined(address, address), nil)
	if pod.Masquerade {
		b.add(setMasqueraded, address, nil)
	}
}

// addRanges returns the name of a set that holds them. It is named by its content, and never changes.
func (b *builder) addRanges(ranges []AddressRange) string {
	var list rangeList
	if len(ranges) > 0 {
		list = rangeList{&ranges[0], len(ranges)}
	}
	if name, seen := b.ranges[list]; seen {
		return name
	}
	digest, content := sha256.New(), &set{Set: nftables.Set{KeyType: nftables.TypeIPAddr, Interval: true}}
	for _, each := range ranges {
		digest.Write(slices.Concat(each.First.AsSlice(), each.Last.AsSlice()))
		content.elements = append(content.elements, element{key: each.First.AsSlice()})
		if end := each.Last.Next(); end.IsValid() {
			content.elements = append(content.elements, element{key: end.AsSlice(), intervalEnd: true})
		}
	}
	name := fmt.Sprintf("peers/%x", digest.Sum(nil)[:8])
	b.sets[name], b.ranges[list] = content, name
	return name
}

func (b *builder) addRoute(route Route) {
	at, verdicts, key := "any", mapPublished, joined(protocolNumber(route.Protocol), bigEndian(route.Port))
	if route.Address.IsValid() {
		at, verdicts, key = route.Address.String(), mapFronts, joined(route.Address.AsSlice(), key)
	}
	name := fmt.Sprintf("to/%s/%s/%d", at, strings.ToLower(string(route.Protocol)), route.Port)
	b.add(verdicts, key, &expr.Verdict{Kind: expr.VerdictGoto, Chain: name})
	var sources string
	if route.Sources != nil {
		sources = b.addRanges(route.Sources)
	}
	// This runs for every endpoint at every change, which is too often for fmt.
	remote, endpoints := false, make([]byte, 0, 6*len(route.Endpoints))
	for _, endpoint := range route.Endpoints {
		endpoints, _ = endpoint.AppendBinary(endpoints)
		if !b.pods[endpoint.Addr()] {
			b.add(setOutside, joined(endpoint.Addr().AsSlice(), bigEndian(endpoint.Port())), nil)
			remote = remote || (!route.Address.IsValid() || route.Address.IsLoopback()) && !b.isHost(endpoint.Addr())
		}
		if route.Affinity > 0 {
			b.sets[clientsOf(route, endpoint)] = &set{Set: nftables.Set{KeyType: nftables.TypeIPAddr, Dynamic: true, HasTimeout: true}}
		}
	}
	b.chains[name] = chain{source: fmt.Sprintln(route.Affinity, route.Group, sources, remote) + string(endpoints), build: func() (rules []rule) {
		if remote {
			// The kernel sends no packet from loopback to another machine. The system pod holds the port, and relays it.
			rules = append(rules, when(source.isLoopback(), accept))
		}
		if sources != "" {
			rules = append(rules, when(source.notIn(sources), notFromHost, drop))
		}
		return append(rules, spread(route)...)
	}}
}

func (b *builder) isHost(address netip.Addr) bool {
	if b.host == nil {
		b.host = hostnet.Addresses()
	}
	return slices.Contains(b.host, address)
}

// clientsOf names the set in which the kernel remembers the clients of one endpoint.
func clientsOf(route Route, endpoint netip.AddrPort) string {
	return fmt.Sprintf("clients/%s/%s/%d", route.Group, endpoint.Addr(), endpoint.Port())
}

// spread has no set hold the endpoints, as a packet can see one half changed.
func spread(route Route) []rule {
	// Without this match, nft could not read its own listing of the rule.
	ofProtocol := protocol.is(protocolNumber(route.Protocol))
	var returning, newcomers, others []rule
	for i, endpoint := range route.Endpoints {
		turn := oneIn(len(route.Endpoints) - i)
		if route.Affinity > 0 {
			clients := clientsOf(route, endpoint)
			stick := when(rule{source.load(1), &expr.Dynset{SrcRegKey: 1, SetName: clients, Operation: unix.NFT_DYNSET_OP_UPDATE, Timeout: route.Affinity}}, sendTo(endpoint))
			returning, newcomers = append(returning, when(ofProtocol, source.in(clients), stick)), append(newcomers, when(ofProtocol, turn, stick))
		}
		// These also take a client that finds its set full.
		others = append(others, when(ofProtocol, turn, sendTo(endpoint)))
	}
	if len(others) == 0 {
		return []rule{goTo(chainRefuse)}
	}
	return slices.Concat(returning, newcomers, others)
}

func (b *builder) addIsolation(isolation Isolation) {
	verdicts, peer := mapIngress, source
	if isolation.Direction == Egress {
		verdicts, peer = mapEgress, destination
	}
	name := fmt.Sprintf("%s/%s", isolation.Direction, isolation.Address)
	b.add(verdicts, isolation.Address.AsSlice(), &expr.Verdict{Kind: expr.VerdictJump, Chain: name})
	peers, digest := make([]string, len(isolation.Allowed)), sha256.New()
	for i, allowance := range isolation.Allowed {
		peers[i] = b.addRanges(allowance.Peers)
		_, _ = fmt.Fprint(digest, peers[i], allowance.Ports)
	}
	b.chains[name] = chain{source: string(digest.Sum(nil)), build: func() (rules []rule) {
		for i, allowance := range isolation.Allowed {
			if len(allowance.Ports) == 0 {
				rules = append(rules, when(peer.in(peers[i]), back))
			}
			for _, ports := range allowance.Ports {
				within := rule{port.load(1), &expr.Range{Op: expr.CmpOpEq, Register: 1, FromData: bigEndian(ports.First), ToData: bigEndian(ports.Last)}}
				rules = append(rules, when(protocol.is(protocolNumber(ports.Protocol)), within, peer.in(peers[i]), back))
			}
		}
		return append(rules, drop)
	}}
}
