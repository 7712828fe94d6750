package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

const (
	udpTimeout  = 5 * time.Second
	maxDatagram = 1 << 16
)

// timeout, unless zero, replaces each client's own.
var timeout time.Duration

func setTimeout(args []string) (err error) {
	if timeout, err = time.ParseDuration(args[0]); err == nil && timeout <= 0 {
		return fmt.Errorf("%s is not above 0", args[0])
	}
	return err
}

// markTimeout gives all timeouts the same words, by which a test tells a drop from a refusal.
func markTimeout(err error) error {
	var failure net.Error
	if errors.As(err, &failure) && failure.Timeout() {
		return fmt.Errorf("timed out: %w", err)
	}
	return err
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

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
		client, text := hostOf(sender.String()), string(datagram[:length])
		fmt.Printf("from %s: %s\n", client, text)
		answer := hostname + ": " + text
		if text == "client" {
			answer = client
		}
		// There may be no way back to a false source.
		if _, err := socket.WriteTo([]byte(answer), sender); err != nil {
			fmt.Fprintln(os.Stderr, "demo: udp-echo:", err)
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
	if err := errors.Join(err, socket.SetDeadline(time.Now().Add(cmp.Or(timeout, udpTimeout)))); err != nil {
		return err
	}
	answer := make([]byte, maxDatagram)
	length, err := socket.Read(answer)
	return show(string(answer[:length]), err)
}

func connect(args []string) error {
	conn, err := net.DialTimeout("tcp", args[0], cmp.Or(timeout, httpTimeout))
	if err != nil {
		return err
	}
	return conn.Close()
}
