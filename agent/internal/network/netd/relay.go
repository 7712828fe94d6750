package netd

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const dialTimeout = 10 * time.Second

// route says where a client that asked for a local address is passed on to, if it is.
func (st *state) route(over transport, local netip.AddrPort, client netip.Addr) (via netip.AddrPort, ok bool) {
	// The rules leave loopback to this if it may lead to another machine. Any other IPv4
	// client is here only if they are missing, and must not get around them.
	if client = client.WithZone("").Unmap(); client.Is4() && !client.IsLoopback() {
		return via, false
	}
	at := socket{over: over, port: local.Port()}
	for _, address := range []netip.Addr{local.Addr().Unmap(), local.Addr().WithZone(""), netip.IPv6Unspecified(), netip.IPv4Unspecified(), {}} {
		if port, found := st.ports[at.on(address)]; found {
			allowed := len(port.Sources) == 0 || client.IsLoopback() ||
				slices.ContainsFunc(port.Sources, func(source netip.Prefix) bool { return source.Contains(client) })
			return port.Via, allowed && port.Via.IsValid()
		}
	}
	return via, false
}

// dial does not set SO_REUSEPORT, with which two clients could be given one source port.
func (st *state) dial(over transport, via netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, _ string, raw syscall.RawConn) error {
		return enable(raw, option{unix.SOL_IP, unix.IP_FREEBIND}, option{unix.SOL_IP, unix.IP_BIND_ADDRESS_NO_PORT})
	}}
	if from := netip.AddrPortFrom(st.relayFrom, 0); over == tcp {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(from)
	} else {
		dialer.LocalAddr = net.UDPAddrFromAddrPort(from)
	}
	return dialer.Dial(string(over), via.String())
}

// relayStream outlives the port's socket.
func (s *server) relayStream(_ context.Context, client *net.TCPConn) {
	now := s.state.Load()
	via, ok := now.route(tcp, client.LocalAddr().(*net.TCPAddr).AddrPort(), client.RemoteAddr().(*net.TCPAddr).AddrPort().Addr())
	if !ok {
		reset(client)
		return
	}
	conn, err := now.dial(tcp, via)
	if err != nil {
		reset(client)
		return
	}
	defer conn.Close()
	backend, sent := conn.(*net.TCPConn), make(chan struct{})
	go func() {
		defer close(sent)
		pour(backend, client)
	}()
	pour(client, backend)
	<-sent
}

// pour passes on an orderly end as one, and any other as a reset.
func pour(to, from *net.TCPConn) {
	if _, err := io.Copy(to, from); err != nil {
		reset(to)
		reset(from)
		return
	}
	_ = to.CloseWrite()
}
