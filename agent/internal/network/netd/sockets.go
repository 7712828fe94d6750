package netd

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// errorPause keeps a lack of descriptors or memory from becoming a busy loop.
const errorPause = 50 * time.Millisecond

type transport string

const (
	tcp transport = "tcp"
	udp transport = "udp"
)

// socket names one that listens. An invalid address is every address of both families.
type socket struct {
	over    transport
	address netip.Addr
	port    uint16
	dns     bool
}

func (at socket) on(address netip.Addr) socket {
	at.address = address
	return at
}

func (at socket) names() (network, address string) {
	switch {
	case !at.address.IsValid():
		// Go falls back to IPv4 on a host without IPv6.
		return string(at.over), ":" + strconv.Itoa(int(at.port))
	case at.address.Is4():
		network = string(at.over) + "4"
	default:
		network = string(at.over) + "6"
	}
	return network, netip.AddrPortFrom(at.address, at.port).String()
}

type option struct{ level, name int }

func enable(raw syscall.RawConn, options ...option) (err error) {
	controlErr := raw.Control(func(fd uintptr) {
		for _, o := range options {
			err = errors.Join(err, unix.SetsockoptInt(int(fd), o.level, o.name, 1))
		}
	})
	return errors.Join(controlErr, err)
}

// listening lets two versions overlap at an upgrade, and binds an address that the host does not have yet.
func listening() *net.ListenConfig {
	config := &net.ListenConfig{Control: func(network, _ string, raw syscall.RawConn) error {
		options := []option{{unix.SOL_SOCKET, unix.SO_REUSEPORT}, {unix.SOL_IP, unix.IP_FREEBIND}}
		if network == "udp6" {
			options = append(options, option{unix.SOL_IPV6, unix.IPV6_RECVPKTINFO})
		}
		return enable(raw, options...)
	}}
	config.SetMultipathTCP(false)
	return config
}

func (at socket) listenUDP() (*net.UDPConn, error) {
	network, address := at.names()
	conn, err := listening().ListenPacket(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UDPConn), nil
}

// accept serves each connection on a goroutine. The context ends when the socket is released.
func (s *server) accept(at socket, room slots, serve func(context.Context, *net.TCPConn)) (release, error) {
	network, address := at.names()
	listener, err := listening().Listen(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.tasks.Go(func() {
		for {
			conn, err := listener.(*net.TCPListener).AcceptTCP()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(errorPause)
			case room.take():
				s.tasks.Go(func() {
					defer s.worked()
					defer room.free()
					defer conn.Close()
					serve(ctx, conn)
				})
			default:
				reset(conn)
			}
		}
	})
	return func() {
		listener.Close()
		cancel()
	}, nil
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	conn.Close()
}

// leave makes a socket receive no more, though it can still send: being connected to
// itself, it matches no client, and the kernel picks another that shares its port.
func leave(conn *net.UDPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if own, err := unix.Getsockname(int(fd)); err == nil {
				_ = unix.Connect(int(fd), own)
			}
		})
	}
}

// awaitDatagram lets an idle socket wait without a buffer.
func awaitDatagram(conn *net.UDPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peekErr error
	err = raw.Read(func(fd uintptr) bool {
		_, _, peekErr = unix.Recvfrom(int(fd), nil, unix.MSG_PEEK)
		return !errors.Is(peekErr, unix.EAGAIN)
	})
	if err != nil {
		return err
	}
	return peekErr
}
