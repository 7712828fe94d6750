package netd

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// mostSessions is for each port. Beyond it, the session that has been quiet longest ends.
	mostSessions = 1024
	// sessionIdle is what the kernel gives the IPv4 clients.
	sessionIdle = 2 * time.Minute
)

type datagram [1 << 16]byte

var datagrams = sync.Pool{New: func() any { return new(datagram) }}

// sessions relays the clients of one UDP port, each through a socket of its own.
type sessions struct {
	server *server
	conn   *net.UDPConn
	most   int
	idle   time.Duration

	mu   sync.Mutex
	open map[flow]*session
}

type flow struct {
	client netip.AddrPort
	// asked is the local address, from which replies must come.
	asked unix.Inet6Pktinfo
}

type session struct {
	backend *net.UDPConn
	via     netip.AddrPort
	used    time.Time
}

func (s *server) relayDatagrams(at socket) (release, error) {
	conn, err := at.listenUDP()
	if err != nil {
		return nil, err
	}
	relay := &sessions{server: s, conn: conn, most: mostSessions, idle: sessionIdle, open: map[flow]*session{}}
	s.tasks.Go(relay.run)
	return func() { conn.Close() }, nil
}

func (r *sessions) run() {
	control := make([]byte, unix.CmsgSpace(unix.SizeofInet6Pktinfo))
	for {
		err := awaitDatagram(r.conn)
		if err == nil {
			err = r.passOn(control)
		}
		if errors.Is(err, net.ErrClosed) {
			break
		}
		if err != nil {
			time.Sleep(errorPause)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, open := range r.open {
		open.backend.Close()
	}
}

func (r *sessions) passOn(control []byte) error {
	r.server.worked()
	buffer := datagrams.Get().(*datagram)
	defer datagrams.Put(buffer)
	n, controlSize, _, client, err := r.conn.ReadMsgUDPAddrPort(buffer[:], control)
	if err != nil {
		return err
	}
	asked, known := destination(control[:controlSize])
	local := netip.AddrFrom16(asked.Addr)
	if !known || local.IsMulticast() {
		return nil
	}
	now := r.server.state.Load()
	if via, ok := now.route(udp, netip.AddrPortFrom(local, r.conn.LocalAddr().(*net.UDPAddr).AddrPort().Port()), client.Addr()); ok {
		if backend := r.backend(now, flow{client, asked}, via); backend != nil {
			_, _ = backend.Write(buffer[:n])
		}
	}
	return nil
}

// destination reads the one control message that the socket asks for.
func destination(control []byte) (asked unix.Inet6Pktinfo, known bool) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) != 1 || len(messages[0].Data) < unix.SizeofInet6Pktinfo {
		return asked, false
	}
	copy(asked.Addr[:], messages[0].Data)
	return asked, true
}

// backend returns nil if no socket can be had.
func (r *sessions) backend(now *state, key flow, via netip.AddrPort) *net.UDPConn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if open := r.open[key]; open != nil && open.via == via {
		open.used = time.Now()
		return open.backend
	}
	r.end(key)
	conn, err := now.dial(udp, via)
	if err != nil {
		return nil
	}
	if len(r.open) >= r.most {
		r.end(r.quietest())
	}
	open := &session{backend: conn.(*net.UDPConn), via: via, used: time.Now()}
	r.open[key] = open
	r.server.tasks.Go(func() { r.passBack(key, open) })
	return open.backend
}

func (r *sessions) quietest() (key flow) {
	var oldest *session
	for other, open := range r.open {
		if oldest == nil || open.used.Before(oldest.used) {
			key, oldest = other, open
		}
	}
	return key
}

func (r *sessions) end(key flow) {
	if open := r.open[key]; open != nil {
		open.backend.Close()
		delete(r.open, key)
	}
}

func (r *sessions) passBack(key flow, open *session) {
	defer r.server.worked()
	source := unix.PktInfo6(&key.asked)
	for heard := false; r.keep(key, open, heard); {
		err := awaitDatagram(open.backend)
		if heard = err == nil; heard {
			buffer := datagrams.Get().(*datagram)
			if n, err := open.backend.Read(buffer[:]); err == nil {
				_, _, _ = r.conn.WriteMsgUDPAddrPort(buffer[:n], source, key.client)
			}
			datagrams.Put(buffer)
		} else if errors.Is(err, net.ErrClosed) {
			return
		}
	}
}

// keep ends a session that has been idle too long, and otherwise sets when to look again.
func (r *sessions) keep(key flow, open *session, heard bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if heard {
		open.used = time.Now()
	}
	if r.open[key] == open && time.Since(open.used) >= r.idle {
		r.end(key)
	}
	return open.backend.SetReadDeadline(open.used.Add(r.idle)) == nil
}
