package services

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

const (
	tableName = "podagent"
	// bufferPerRule is socket buffer for a rule, its echo and its acknowledgement.
	bufferPerRule = 8 << 10
	// Offsets in the IPv4 header, and in that of TCP or UDP.
	sourceAddress, destinationAddress, destinationPort = 12, 16, 2
)

// replaceRules swaps the rules in one transaction. The chains stay and no set holds
// endpoints, as a packet can see either of those half changed. A connection that
// no rule takes reaches the gateway itself, which refuses it.
func replaceRules(own netip.Addr, rules Rules) error {
	table := &nftables.Table{Family: nftables.TableFamilyIPv4, Name: tableName}
	stale, missing, err := changesToClientSets(table, rules)
	if err != nil {
		return err
	}
	spreading := spreadRules(rules)
	buffer := (32 + len(spreading) + len(stale) + len(missing)) * bufferPerRule
	conn, err := nftables.New(nftables.WithSockOptions(func(socket *netlink.Conn) error {
		return errors.Join(socket.SetReadBuffer(buffer), socket.SetWriteBuffer(buffer))
	}))
	if err != nil {
		return err
	}
	conn.AddTable(table)
	hook := func(name string, kind nftables.ChainType, at *nftables.ChainHook, priority *nftables.ChainPriority) *nftables.Chain {
		return conn.AddChain(&nftables.Chain{Table: table, Name: name, Type: kind, Hooknum: at, Priority: priority})
	}
	prerouting := hook("prerouting", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest)
	postrouting := hook("postrouting", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource)
	input := hook("input", nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter)
	spread := conn.AddChain(&nftables.Chain{Table: table, Name: "spread"})
	conn.FlushTable(table)
	for _, set := range stale {
		conn.DelSet(set)
	}
	for _, set := range missing {
		if err := conn.AddSet(set, nil); err != nil {
			return err
		}
	}
	add := func(chain *nftables.Chain, expressions ...expr.Any) {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: expressions})
	}

	for _, local := range []netip.Addr{rules.ClusterIP, own} {
		if !local.IsValid() {
			continue
		}
		add(prerouting, loadAddress(destinationAddress), equals(local.AsSlice()), &expr.Verdict{Kind: expr.VerdictJump, Chain: spread.Name})
	}
	for _, rule := range spreading {
		add(spread, rule...)
	}
	// Replies must come back this way, though client and pod share a bridge.
	add(postrouting, &expr.Masq{FullyRandom: true})
	// A packet outside its connection's window is not translated, and the
	// gateway would answer it with a reset that ends the connection.
	none := make([]byte, 4)
	add(input,
		&expr.Ct{Register: 1, Key: expr.CtKeySTATE},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: binary.NativeEndian.AppendUint32(nil, expr.CtStateBitINVALID), Xor: none},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: none},
		&expr.Verdict{Kind: expr.VerdictDrop})
	return conn.Flush()
}

func spreadRules(rules Rules) (all [][]expr.Any) {
	for _, route := range rules.Routes {
		if rules.Affinity > 0 {
			all = append(all, affinityRules(route, rules.Affinity)...)
		}
		for i, endpoint := range route.Endpoints {
			all = append(all, slices.Concat(matchPort(route), oneIn(len(route.Endpoints)-i), sendTo(endpoint)))
		}
	}
	return all
}

func loadAddress(offset uint32) expr.Any {
	return &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4}
}

func equals(data []byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: data} }

func matchPort(route Route) []expr.Any {
	number := byte(unix.IPPROTO_TCP)
	if route.Protocol == corev1.ProtocolUDP {
		number = unix.IPPROTO_UDP
	}
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, equals([]byte{number}),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: destinationPort, Len: 2}, equals(bigEndian(route.Port)),
	}
}

// oneIn matches every nth connection. Rules with n counting down to 1 take turns.
func oneIn(n int) []expr.Any {
	if n == 1 {
		return nil
	}
	return []expr.Any{&expr.Numgen{Register: 1, Type: unix.NFT_NG_INCREMENTAL, Modulus: uint32(n)}, equals(make([]byte, 4))}
}

func sendTo(endpoint netip.AddrPort) []expr.Any {
	return []expr.Any{
		&expr.Immediate{Register: 1, Data: endpoint.Addr().AsSlice()},
		&expr.Immediate{Register: 2, Data: bigEndian(endpoint.Port())},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1, RegProtoMin: 2},
	}
}
