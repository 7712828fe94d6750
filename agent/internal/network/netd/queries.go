package netd

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// The library's server is not used: it wakes every two seconds, and has no bound on its goroutines.

const (
	// mostDatagrams bounds the queries under way. It leaves room for local names when every forward is taken.
	mostDatagrams = 4 * mostForwards
	streamIdle    = 10 * time.Second
	// lastCall is how long a released socket is read for what had already arrived.
	lastCall = 50 * time.Millisecond
)

func (s *server) serveDatagrams(at socket) (release, error) {
	conn, err := at.listenUDP()
	if err != nil {
		return nil, err
	}
	s.tasks.Go(func() {
		var pending sync.WaitGroup
		defer conn.Close()
		defer pending.Wait()
		room, buffer := make(slots, mostDatagrams), make([]byte, dns.DefaultMsgSize)
		for {
			n, client, err := conn.ReadFromUDPAddrPort(buffer)
			switch {
			case errors.Is(err, os.ErrDeadlineExceeded):
				return
			case err != nil:
				time.Sleep(errorPause)
			case room.take():
				query := slices.Clone(buffer[:n])
				pending.Go(func() {
					defer room.free()
					if reply := s.respond(udp, query); reply != nil {
						_, _ = conn.WriteToUDPAddrPort(reply, client)
					}
				})
			}
		}
	})
	return func() {
		leave(conn)
		_ = conn.SetReadDeadline(time.Now().Add(lastCall))
	}, nil
}

func (s *server) serveStream(released context.Context, conn *net.TCPConn) {
	// What has arrived can still be read after this.
	defer context.AfterFunc(released, func() { time.AfterFunc(lastCall, func() { _ = conn.CloseRead() }) })()
	stream := dns.Conn{Conn: conn}
	for {
		_ = conn.SetReadDeadline(time.Now().Add(streamIdle))
		query, err := stream.ReadMsgHeader(nil)
		if err != nil {
			return
		}
		reply := s.respond(tcp, query)
		if reply == nil {
			return
		}
		_ = conn.SetWriteDeadline(time.Now().Add(streamIdle))
		if _, err := stream.Write(reply); err != nil || released.Err() != nil {
			return
		}
	}
}
