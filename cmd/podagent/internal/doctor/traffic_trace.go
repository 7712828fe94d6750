package doctor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"podagent/internal/podnet"
)

const (
	admitLinks = "let through what comes from and goes to the links whose names begin with vethp"
	// These are in the IPv4 header.
	sourceOffset, destinationOffset = 12, 16
)

// trace has the kernel tell which rule of nftables drops a packet for a subnet, as `nft monitor trace` would.
type trace struct {
	subnet netip.Prefix
	table  *nftables.Table
	socket int
}

func startTrace(subnet netip.Prefix) (*trace, error) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, err
	}
	t := &trace{subnet, &nftables.Table{Family: nftables.TableFamilyIPv4, Name: scratchName}, socket}
	// Each rule that a packet matches makes a message.
	_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 8<<20)
	if err = unix.Bind(socket, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: 1 << (unix.NFNLGRP_NFTRACE - 1)}); err == nil {
		err = t.writeTable()
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(socket))
	}
	return t, nil
}

func (t *trace) writeTable() error {
	var conn nftables.Conn
	// A killed run may have left one.
	conn.DelTable(conn.AddTable(t.table))
	conn.AddTable(t.table)
	first := *nftables.ChainPriorityRaw * 2
	for _, chain := range []nftables.Chain{
		{Name: "arrive", Hooknum: nftables.ChainHookPrerouting, Priority: &first},
		{Name: "send", Hooknum: nftables.ChainHookOutput, Priority: &first},
		// Only now is a packet for a published port one for the subnet.
		{Name: "send-translated", Hooknum: nftables.ChainHookOutput, Priority: new(*nftables.ChainPriorityNATDest + 1)},
	} {
		chain.Table, chain.Type = t.table, nftables.ChainTypeFilter
		conn.AddRule(&nftables.Rule{Table: t.table, Chain: conn.AddChain(&chain), Exprs: []expr.Any{
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: destinationOffset, Len: 4},
			&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: net.CIDRMask(t.subnet.Bits(), 32), Xor: make([]byte, 4)},
			&expr.Cmp{Register: 1, Data: t.subnet.Addr().AsSlice()},
			&expr.Immediate{Register: 1, Data: []byte{1}},
			&expr.Meta{Key: expr.MetaKeyNFTRACE, SourceRegister: true, Register: 1},
		}})
	}
	return conn.Flush()
}

func (t *trace) close() error {
	var conn nftables.Conn
	conn.DelTable(conn.AddTable(t.table))
	return errors.Join(conn.Flush(), unix.Close(t.socket))
}

// firstDrop goes through what has happened since the last call. A nil trace finds nothing.
func (t *trace) firstDrop() (first step, found bool) {
	if t == nil {
		return first, false
	}
	// Somebody else may be tracing too, and only some steps of a packet repeat its header.
	ours := map[uint32]bool{}
	for buffer := make([]byte, 1<<16); ; {
		size, _, err := unix.Recvfrom(t.socket, buffer, unix.MSG_DONTWAIT)
		if errors.Is(err, unix.ENOBUFS) {
			continue
		} else if err != nil {
			return first, found
		}
		s := parseStep(buffer[:size])
		if s.destination.IsValid() {
			ours[s.packet] = t.subnet.Contains(s.source) || t.subnet.Contains(s.destination)
		}
		if s.drops && ours[s.packet] && !found {
			first, found = s, true
		}
	}
}

// step is what one rule, or a chain's policy, did with a packet.
type step struct {
	packet               uint32
	source, destination  netip.Addr
	family, table, chain string
	// handle is zero for the policy.
	handle        uint64
	drops, marked bool
}

var familyNames = map[byte]string{unix.NFPROTO_INET: "inet", unix.NFPROTO_IPV4: "ip", unix.NFPROTO_NETDEV: "netdev", unix.NFPROTO_BRIDGE: "bridge"}

// parseStep returns as much as it could read.
func parseStep(message []byte) (s step) {
	// struct nfgenmsg begins with the family. A verdict has an errno in its upper bits.
	const attributes, verdictMask, drop = unix.NLMSG_HDRLEN + 4, 0xff, 0
	if len(message) < attributes {
		return s
	}
	decoder, err := netlink.NewAttributeDecoder(message[attributes:])
	if err != nil {
		return s
	}
	s.family, decoder.ByteOrder = familyNames[message[unix.NLMSG_HDRLEN]], binary.BigEndian
	for decoder.Next() {
		switch decoder.Type() {
		case unix.NFTA_TRACE_ID:
			s.packet = decoder.Uint32()
		case unix.NFTA_TRACE_NETWORK_HEADER:
			if header := decoder.Bytes(); len(header) >= destinationOffset+4 {
				s.source, s.destination = netip.AddrFrom4([4]byte(header[sourceOffset:])), netip.AddrFrom4([4]byte(header[destinationOffset:]))
			}
		case unix.NFTA_TRACE_TABLE:
			s.table = decoder.String()
		case unix.NFTA_TRACE_CHAIN:
			s.chain = decoder.String()
		case unix.NFTA_TRACE_RULE_HANDLE:
			s.handle = decoder.Uint64()
		case unix.NFTA_TRACE_MARK:
			s.marked = decoder.Uint32()&podnet.Mark != 0
		case unix.NFTA_TRACE_POLICY:
			s.drops = decoder.Uint32() == drop
		case unix.NFTA_TRACE_VERDICT:
			decoder.Nested(func(verdict *netlink.AttributeDecoder) error {
				for verdict.Next() {
					if verdict.Type() == unix.NFTA_VERDICT_CODE {
						s.drops = verdict.Uint32()&verdictMask == drop
					}
				}
				return nil
			})
		}
	}
	return s
}

// explain has no verdict.
func (s step) explain() Finding {
	place := fmt.Sprintf("%s %s %s", s.family, s.table, s.chain)
	cause := Finding{Text: fmt.Sprintf("the policy of the firewall's chain `%s` drops it", place), Fix: "in that chain, " + admitLinks}
	if s.handle != 0 {
		cause.Text = fmt.Sprintf("the firewall's rule with handle %d in `nft -a list chain %s` drops it", s.handle, place)
	}
	switch {
	case s.table == "firewalld":
		cause.Fix = "firewall-cmd --permanent --zone=trusted --add-interface=vethp+ && firewall-cmd --reload"
	case s.family == "ip" && (s.chain == strings.ToUpper(s.chain) || strings.HasPrefix(s.chain, "ufw")):
		// This is iptables' chain, where a rule from nft does not belong.
	case s.marked:
		cause.Fix = fmt.Sprintf("run `nft insert rule %s meta mark and %#x != 0 accept`, and add that rule to the firewall's file", place, podnet.Mark)
	}
	return cause
}
