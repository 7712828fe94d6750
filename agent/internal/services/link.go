package services

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

func addressesOf(link *net.Interface) ([]netip.Prefix, error) {
	addresses, err := link.Addrs()
	var prefixes []netip.Prefix
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, err
}

// holdAddress leaves the link with its own address and the cluster IP. That is
// a /32, so that it is never chosen as the source of masqueraded packets.
func holdAddress(link *net.Interface, own, clusterIP netip.Addr) error {
	held, err := addressesOf(link)
	if err != nil {
		return err
	}
	wanted := netip.PrefixFrom(clusterIP, 32)
	for _, prefix := range held {
		if prefix.IsSingleIP() && prefix != wanted && prefix.Addr() != own {
			if err := changeAddress(link, unix.RTM_DELADDR, 0, prefix.Addr()); err != nil {
				return err
			}
		}
	}
	if !clusterIP.IsValid() {
		return nil
	}
	if !slices.Contains(held, wanted) {
		if err := changeAddress(link, unix.RTM_NEWADDR, netlink.Create|netlink.Replace, clusterIP); err != nil {
			return err
		}
	}
	return announce(link, clusterIP)
}

func changeAddress(link *net.Interface, change netlink.HeaderType, flags netlink.HeaderFlags, address netip.Addr) error {
	ifaddrmsg := binary.NativeEndian.AppendUint32([]byte{unix.AF_INET, 32, 0, unix.RT_SCOPE_UNIVERSE}, uint32(link.Index))
	request := netlink.NewAttributeEncoder()
	request.Bytes(unix.IFA_LOCAL, address.AsSlice())
	return changeLink(change, flags, ifaddrmsg, request)
}

// stopRedirects completes the sandbox's sysctl for all links, as either setting
// turns them on. Every forwarded packet would earn one, and they would use up the
// allowance of ICMP errors by which a UDP client learns that nothing serves it.
func stopRedirects(link *net.Interface) error {
	const sendRedirects = 6 // IPV4_DEVCONF_SEND_REDIRECTS
	ifinfomsg := make([]byte, unix.SizeofIfInfomsg)
	binary.NativeEndian.PutUint32(ifinfomsg[4:], uint32(link.Index))
	request := netlink.NewAttributeEncoder()
	request.Nested(unix.IFLA_AF_SPEC, func(families *netlink.AttributeEncoder) error {
		families.Nested(unix.AF_INET, func(family *netlink.AttributeEncoder) error {
			family.Nested(unix.IFLA_INET_CONF, func(settings *netlink.AttributeEncoder) error {
				settings.Uint32(sendRedirects, 0)
				return nil
			})
			return nil
		})
		return nil
	})
	return changeLink(unix.RTM_SETLINK, 0, ifinfomsg, request)
}

func changeLink(change netlink.HeaderType, flags netlink.HeaderFlags, header []byte, request *netlink.AttributeEncoder) error {
	attributes, err := request.Encode()
	if err != nil {
		return err
	}
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Execute(netlink.Message{
		Header: netlink.Header{Type: change, Flags: netlink.Request | netlink.Acknowledge | flags},
		Data:   append(header, attributes...),
	})
	return err
}

// announce sends a gratuitous ARP request. Without it, clients would go on
// sending to the hardware address of the gateway before this one.
func announce(link *net.Interface, address netip.Addr) error {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	requestForIPv4OnEthernet := []byte{0, 1, 8, 0, 6, 4, 0, 1}
	packet := slices.Concat(requestForIPv4OnEthernet, []byte(link.HardwareAddr), address.AsSlice(), make([]byte, 6), address.AsSlice())
	return unix.Sendto(socket, packet, 0, &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(bigEndian(unix.ETH_P_ARP)),
		Ifindex:  link.Index,
		Halen:    6,
		Addr:     [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	})
}

func bigEndian(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }
