package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	udpTimeout  = 5 * time.Second
	maxDatagram = 1 << 16
)

func udpEcho(args []string) error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	socket, err := net.ListenPacket("udp", args[0])
	if err != nil {
		return err
	}
	fmt.Println("echoing on", socket.LocalAddr())
	return echoDatagrams(socket, hostname)
}

func echoDatagrams(socket net.PacketConn, hostname string) error {
	datagram := make([]byte, maxDatagram)
	for {
		length, sender, err := socket.ReadFrom(datagram)
		if err != nil {
			return err
		}
		if _, err := socket.WriteTo(fmt.Appendf(nil, "%s: %s", hostname, datagram[:length]), sender); err != nil {
			return err
		}
	}
}

func udp(args []string) error {
	socket, err := net.Dial("udp", args[0])
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	_, err = socket.Write([]byte(strings.Join(args[1:], " ")))
	if err := errors.Join(err, socket.SetDeadline(time.Now().Add(udpTimeout))); err != nil {
		return err
	}
	answer := make([]byte, maxDatagram)
	length, err := socket.Read(answer)
	return show(string(answer[:length]), err)
}

// resolve asks no name server, so that a name that is missing fails at once
// and never leaves the machine.
func resolve(args []string) error {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("not in the hosts file")
	}}
	addresses, err := resolver.LookupHost(context.Background(), args[0])
	slices.Sort(addresses)
	return show(strings.Join(addresses, " "), err)
}
