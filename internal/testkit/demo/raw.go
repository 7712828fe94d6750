package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
)

const udpHeader = 8

// udpFrom is for checking that a pod cannot pass for another.
func udpFrom(args []string) error {
	from, fromErr := parseIPv4Port(args[0])
	to, toErr := parseIPv4Port(args[1])
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_RAW, syscall.IPPROTO_RAW)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer func() { _ = syscall.Close(socket) }()
	packet := udpPacket(from, to, strings.Join(args[2:], " "))
	return os.NewSyscallError("sendto", syscall.Sendto(socket, packet, 0, &syscall.SockaddrInet4{Addr: to.Addr().As4()}))
}

func parseIPv4Port(text string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(text)
	if err != nil || !address.Addr().Is4() {
		return address, fmt.Errorf("%q is not an IPv4 address with a port", text)
	}
	return address, nil
}

// udpPacket leaves IP's length, ID and checksum to the kernel. UDP's checksum is optional.
func udpPacket(from, to netip.AddrPort, text string) []byte {
	const versionAndLength, timeToLive = 0x45, 64
	packet := slices.Concat([]byte{0: versionAndLength, 8: timeToLive, 9: syscall.IPPROTO_UDP, 11: 0}, from.Addr().AsSlice(), to.Addr().AsSlice())
	for _, field := range []uint16{from.Port(), to.Port(), uint16(udpHeader + len(text)), 0} {
		packet = binary.BigEndian.AppendUint16(packet, field)
	}
	return append(packet, text...)
}
