package services

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// Numbers of the kernel's conntrack interface, in nfnetlink_conntrack.h.
const (
	ctGet    = unix.NFNL_SUBSYS_CTNETLINK<<8 | 1
	ctDelete = unix.NFNL_SUBSYS_CTNETLINK<<8 | 2

	ctaOriginal, ctaReply, ctaProtocolInfo, ctaFilter = 1, 2, 4, 25
	ctaTupleIP, ctaTupleProtocol                      = 1, 2
	ctaSourceIP                                       = 1
	ctaProtocol, ctaSourcePort, ctaDestinationPort    = 1, 2, 3
	ctaInfoTCP, ctaTCPState                           = 1, 1
	ctaFilterOriginal, filterByProtocol               = 1, 1 << 3

	// From this TCP state on, both sides have closed.
	tcpLastAck = 6
)

// flow is one connection that the gateway's kernel tracks.
type flow struct {
	// original is the encoded tuple that identifies it.
	original []byte
	port     uint16
	// endpoint is the gateway itself if no rule took the flow.
	endpoint netip.AddrPort
	closed   bool
}

func openConnections() ([]netip.AddrPort, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	flows, err := listFlows(conn, unix.IPPROTO_TCP)
	var open []netip.AddrPort
	for _, f := range flows {
		if !f.closed {
			open = append(open, f.endpoint)
		}
	}
	return open, err
}

// forgetStaleFlows makes UDP clients meet the new rules. One that keeps sending
// from one port would otherwise keep its old endpoint, or lack of one, for ever.
func forgetStaleFlows(rules Rules) error {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	flows, err := listFlows(conn, unix.IPPROTO_UDP)
	if err != nil {
		return err
	}
	for _, f := range flows {
		if slices.ContainsFunc(rules.Routes, func(route Route) bool {
			return route.Protocol == corev1.ProtocolUDP && route.Port == f.port && slices.Contains(route.Endpoints, f.endpoint)
		}) {
			continue
		}
		request := netlink.NewAttributeEncoder()
		request.Bytes(netlink.Nested|ctaOriginal, f.original)
		if _, err := askConntrack(conn, ctDelete, netlink.Acknowledge, request); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

func listFlows(conn *netlink.Conn, protocol byte) ([]flow, error) {
	// Kernels before 5.8 ignore the filter.
	request := netlink.NewAttributeEncoder()
	request.Nested(ctaOriginal, func(tuple *netlink.AttributeEncoder) error {
		tuple.Nested(ctaTupleProtocol, func(fields *netlink.AttributeEncoder) error {
			fields.Uint8(ctaProtocol, protocol)
			return nil
		})
		return nil
	})
	request.Nested(ctaFilter, func(filter *netlink.AttributeEncoder) error {
		filter.Uint32(ctaFilterOriginal, filterByProtocol)
		return nil
	})
	messages, err := askConntrack(conn, ctGet, netlink.Dump, request)
	var flows []flow
	for _, message := range messages {
		entry := message.Data[min(len(message.Data), len(netfilterHeader())):]
		original, reply := attribute(entry, ctaOriginal), attribute(entry, ctaReply)
		address, isAddress := netip.AddrFromSlice(attribute(reply, ctaTupleIP, ctaSourceIP))
		port, target := attribute(original, ctaTupleProtocol, ctaDestinationPort), attribute(reply, ctaTupleProtocol, ctaSourcePort)
		if !isAddress || len(port) != 2 || len(target) != 2 || !slices.Equal(attribute(original, ctaTupleProtocol, ctaProtocol), []byte{protocol}) {
			continue
		}
		state := attribute(entry, ctaProtocolInfo, ctaInfoTCP, ctaTCPState)
		flows = append(flows, flow{
			original: original,
			port:     binary.BigEndian.Uint16(port),
			endpoint: netip.AddrPortFrom(address, binary.BigEndian.Uint16(target)),
			closed:   len(state) == 1 && state[0] >= tcpLastAck,
		})
	}
	return flows, err
}

func netfilterHeader() []byte { return []byte{unix.AF_INET, unix.NFNETLINK_V0, 0, 0} }

func askConntrack(conn *netlink.Conn, what netlink.HeaderType, flags netlink.HeaderFlags, request *netlink.AttributeEncoder) ([]netlink.Message, error) {
	attributes, err := request.Encode()
	if err != nil {
		return nil, err
	}
	return conn.Execute(netlink.Message{
		Header: netlink.Header{Type: what, Flags: netlink.Request | flags},
		Data:   append(netfilterHeader(), attributes...),
	})
}

// attribute follows a path of nested attributes. It is nil if there is none.
func attribute(data []byte, path ...uint16) []byte {
	if len(path) == 0 {
		return data
	}
	decoder, err := netlink.NewAttributeDecoder(data)
	for err == nil && decoder.Next() {
		if decoder.Type() == path[0] {
			return attribute(decoder.Bytes(), path[1:]...)
		}
	}
	return nil
}
