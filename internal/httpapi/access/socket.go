package access

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"podagent/internal/host/tcptable"
)

// socket is the kernel's record of one end of a TCP connection.
type socket struct {
	uid   uint32
	inode uint64
	// cgroup is the ID of the v2 cgroup in which it was made; zero if unknown.
	cgroup uint64
}

var errNoRecord = errors.New("the kernel has no record of the caller's end as open")

// From linux/inet_diag.h and net/tcp_states.h.
const (
	tcpEstablished   = 1
	inetDiagCgroupID = 21
	inetDiagNoCookie = ^uint32(0)
)

type inetDiagSockID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

type inetDiagRequest struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              inetDiagSockID
}

type inetDiagReply struct {
	Family, State, Timer, Retransmits          uint8
	ID                                         inetDiagSockID
	Expires, ReadQueue, WriteQueue, UID, Inode uint32
}

// findSocket returns the established socket that connects client to server.
func findSocket(client, server netip.AddrPort) (socket, error) {
	found, err := askSockDiag(client, server)
	if err == nil {
		return found, nil
	}
	// Small kernels lack sock_diag, and a sandbox may forbid netlink.
	return searchTable(client, server)
}

// askSockDiag makes one hash look-up. Asked about IPv4, the kernel also finds
// an IPv6 socket with mapped addresses.
func askSockDiag(client, server netip.AddrPort) (socket, error) {
	request := inetDiagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: 1 << tcpEstablished}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if client.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], client.Port())
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], server.Port())
	copy(request.ID.Source[:], client.Addr().AsSlice())
	copy(request.ID.Destination[:], server.Addr().AsSlice())
	request.ID.Cookie = [2]uint32{inetDiagNoCookie, inetDiagNoCookie}
	packet, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return socket{}, err
	}
	answer, err := exchange(packet)
	if err != nil {
		return socket{}, err
	}
	var reply inetDiagReply
	size, err := binary.Decode(answer, binary.NativeEndian, &reply)
	// With no such connection the kernel offers a listener on the client's port,
	// and a closed socket lingers with no inode and the uid of root.
	if err != nil || reply.State != tcpEstablished || reply.Inode == 0 {
		return socket{}, errNoRecord
	}
	return socket{uid: reply.UID, inode: uint64(reply.Inode), cgroup: cgroupAttribute(answer[size:])}, nil
}

func exchange(packet []byte) ([]byte, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	// Once connected, the socket takes messages from the kernel alone.
	if err := unix.Connect(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	if _, err := unix.Write(fd, packet); err != nil {
		return nil, err
	}
	buffer := make([]byte, 1024)
	// The answer is queued before the write returns.
	n, _, err := unix.Recvfrom(fd, buffer, unix.MSG_DONTWAIT)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(buffer[:n])
	if err != nil || len(messages) != 1 || messages[0].Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return nil, errNoRecord
	}
	return messages[0].Data, nil
}

func cgroupAttribute(attributes []byte) uint64 {
	for len(attributes) >= unix.SizeofNlAttr {
		length := int(binary.NativeEndian.Uint16(attributes))
		if length < unix.SizeofNlAttr || length > len(attributes) {
			break
		}
		if binary.NativeEndian.Uint16(attributes[2:]) == inetDiagCgroupID && length == unix.SizeofNlAttr+8 {
			return binary.NativeEndian.Uint64(attributes[unix.SizeofNlAttr:])
		}
		padded := (length + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1)
		attributes = attributes[min(padded, len(attributes)):]
	}
	return 0
}

func searchTable(client, server netip.AddrPort) (socket, error) {
	for row := range tcptable.Of("/proc/self") {
		if row.State == tcptable.Established && row.Local == client && row.Remote == server && row.Inode != 0 {
			return socket{uid: row.UID, inode: row.Inode}, nil
		}
	}
	return socket{}, errNoRecord
}

// isEstablished asks about our own end of a connection.
func isEstablished(tcp *net.TCPConn) bool {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return false
	}
	established := false
	_ = raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		established = err == nil && info.State == tcpEstablished
	})
	return established
}
