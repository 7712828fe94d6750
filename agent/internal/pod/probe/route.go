package probe

import (
	"encoding/binary"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// behindVeth reports whether the kernel sends packets for address straight down
// a veth, with no router between. Routed pod networks, such as CNI's ptp, look so.
func behindVeth(address netip.Addr) (bool, error) {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return false, err
	}
	defer conn.Close()

	rtmsg := make([]byte, unix.SizeofRtMsg)
	if rtmsg[0], rtmsg[1] = unix.AF_INET, byte(address.BitLen()); address.Is6() {
		rtmsg[0] = unix.AF_INET6
	}
	route := query(conn, unix.RTM_GETROUTE, rtmsg, netlink.Attribute{Type: unix.RTA_DST, Data: address.AsSlice()})
	if len(route[unix.RTA_OIF]) != 4 || route[unix.RTA_GATEWAY] != nil || route[unix.RTA_VIA] != nil {
		return false, nil
	}
	ifinfomsg := make([]byte, unix.SizeofIfInfomsg)
	binary.NativeEndian.PutUint32(ifinfomsg[4:], binary.NativeEndian.Uint32(route[unix.RTA_OIF]))
	link := query(conn, unix.RTM_GETLINK, ifinfomsg)
	return string(attributesOf(link[unix.IFLA_LINKINFO])[unix.IFLA_INFO_KIND]) == "veth\x00", nil
}

// query returns nothing where the kernel has no such route or link.
func query(conn *netlink.Conn, kind netlink.HeaderType, header []byte, attributes ...netlink.Attribute) map[uint16][]byte {
	encoded, _ := netlink.MarshalAttributes(attributes)
	replies, err := conn.Execute(netlink.Message{Header: netlink.Header{Type: kind, Flags: netlink.Request}, Data: append(header, encoded...)})
	if err != nil || len(replies) != 1 || len(replies[0].Data) < len(header) {
		return nil
	}
	return attributesOf(replies[0].Data[len(header):])
}

func attributesOf(encoded []byte) map[uint16][]byte {
	found := map[uint16][]byte{}
	for each, err := netlink.NewAttributeDecoder(encoded); err == nil && each.Next(); {
		found[each.Type()] = each.Bytes()
	}
	return found
}
