package netd

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"
)

func connect(t *testing.T, over transport, address netip.Addr, port uint16) net.Conn {
	t.Helper()
	conn, err := net.Dial(string(over), netip.AddrPortFrom(address, port).String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(longWait)))
	return conn
}

// refusal is how a TCP client that gets no service finds out.
func refusal(address netip.Addr, port uint16) error {
	conn, err := net.Dial("tcp", netip.AddrPortFrom(address, port).String())
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(longWait))
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestOfIPv4ClientsOnlyThoseOnLoopbackAreRelayed(t *testing.T) {
	backend, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(freeAddress(t)))
	must(t, err)
	defer backend.Close()
	must(t, backend.SetDeadline(time.Now().Add(longWait)))
	port := freeAddress(t).Port()
	r := serve(t, Config{})
	r.Ports = []Port{{Protocol: "TCP", Port: port, Via: backend.Addr().(*net.TCPAddr).AddrPort(), Sources: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}}
	r.reload()
	client := connect(t, tcp, loopback4, port)
	served, err := backend.AcceptTCP()
	must(t, err)
	_, err = io.WriteString(served, served.RemoteAddr().(*net.TCPAddr).IP.String())
	must(t, errors.Join(err, served.Close()))
	if got, err := io.ReadAll(client); string(got) != r.RelayFrom.String() || err != nil {
		t.Errorf("it came from %q, %v", got, err)
	}
	if via, ok := r.server.state.Load().route(tcp, netip.AddrPortFrom(loopback4, port), ip("192.0.2.9")); ok {
		t.Errorf("a client that has missed the rules is passed on to %v", via)
	}
}

func TestTCPRelayOutlivesItsPortAndHoldsUpTheStop(t *testing.T) {
	backend, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(freeAddress(t)))
	must(t, err)
	defer backend.Close()
	must(t, backend.SetDeadline(time.Now().Add(longWait)))
	port := freeAddress(t).Port()
	r := serve(t, Config{})
	r.Ports = []Port{{Protocol: "TCP", Port: port, Via: backend.Addr().(*net.TCPAddr).AddrPort()}, {Protocol: "SCTP", Port: port}}
	r.reload()
	client := connect(t, tcp, loopback6, port)
	served, err := backend.AcceptTCP()
	must(t, err)
	defer served.Close()
	if from := served.RemoteAddr().(*net.TCPAddr).AddrPort().Addr(); from != r.RelayFrom {
		t.Errorf("it came from %v", from)
	}
	r.Ports = nil
	r.reload()
	if err := refusal(loopback6, port); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a port that was given up: %v", err)
	}
	stopped := make(chan struct{})
	go func() {
		r.server.stop()
		close(stopped)
	}()
	eventually(t, "it stops listening", func() bool { return Sync(t.Context(), r.Listen) != nil })
	for _, ends := range [][2]*net.TCPConn{{client.(*net.TCPConn), served}, {served, client.(*net.TCPConn)}} {
		select {
		case <-stopped:
			t.Fatal("it stopped with a connection open")
		default:
		}
		_, err = io.WriteString(ends[0], "hello")
		must(t, errors.Join(err, ends[0].CloseWrite()))
		if got, err := io.ReadAll(ends[1]); string(got) != "hello" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
	<-stopped
}

// mirror answers each datagram with its sender's address and its content.
func mirror(t *testing.T) netip.AddrPort {
	at := freeAddress(t)
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for buffer := new(datagram); ; {
			n, from, err := conn.ReadFromUDPAddrPort(buffer[:])
			if err != nil {
				return
			}
			_, _ = conn.WriteToUDPAddrPort(append([]byte(from.String()+" "), buffer[:n]...), from)
		}
	}()
	return at
}

// seenAs returns the client's address as a mirror sees it.
func seenAs(t *testing.T, client net.Conn, content string) string {
	t.Helper()
	_, err := client.Write([]byte(content))
	must(t, err)
	buffer := new(datagram)
	n, err := client.Read(buffer[:])
	must(t, err)
	from, back, _ := strings.Cut(string(buffer[:n]), " ")
	if back != content {
		t.Errorf("sent %d bytes, and got back %d", len(content), len(back))
	}
	return from
}

func TestUDPRelay(t *testing.T) {
	port := freeAddress(t).Port()
	r := serve(t, Config{Ports: []Port{{Protocol: "UDP", Port: port, Via: mirror(t)}}})
	one, other := connect(t, udp, loopback6, port), connect(t, udp, loopback6, port)
	first := seenAs(t, one, strings.Repeat("x", 30000))
	r.reload()
	if again, second := seenAs(t, one, ""), seenAs(t, other, "b"); !strings.HasPrefix(first, "127.0.0.7:") || again != first || second == first {
		t.Errorf("one client was %s and then %s, the other %s", first, again, second)
	}
	r.Ports[0].Via = freeAddress(t)
	r.reload()
	_, err := one.Write([]byte("lost"))
	must(t, err)
	r.Ports = nil
	r.reload()
	free, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback6, port)))
	must(t, err)
	free.Close()
}

func TestSessionsAreBoundedAndExpire(t *testing.T) {
	at := socket{over: udp, address: loopback6, port: freeAddress(t).Port()}
	s := &server{worked: func() {}}
	s.state.Store(&state{ports: map[socket]Port{at: {Via: mirror(t)}}})
	defer s.tasks.Wait()
	conn, err := at.listenUDP()
	must(t, err)
	defer conn.Close()
	relay := &sessions{server: s, conn: conn, most: 2, idle: time.Second, open: map[flow]*session{}}
	s.tasks.Go(relay.run)
	count := func() int {
		relay.mu.Lock()
		defer relay.mu.Unlock()
		return len(relay.open)
	}
	for range 4 {
		if seenAs(t, connect(t, udp, loopback6, at.port), "a"); count() > 2 {
			t.Errorf("%d sessions", count())
		}
	}
	eventually(t, "the sessions have expired", func() bool { return count() == 0 })
}

func TestRoute(t *testing.T) {
	everywhere, specific := netip.MustParseAddrPort("10.88.0.2:80"), netip.MustParseAddrPort("10.88.0.3:80")
	at := socket{over: tcp, port: 80}
	now := &state{ports: map[socket]Port{
		at:                       {Via: everywhere, Sources: []netip.Prefix{netip.MustParsePrefix("fe80::/64"), netip.MustParsePrefix("0.0.0.0/0")}},
		at.on(ip("2001:db8::2")): {Via: specific},
	}}
	for _, test := range []struct {
		local, client string
		want          netip.AddrPort
	}{
		{"2001:db8::1", "fe80::9%eth0", everywhere},
		{"2001:db8::1", "::1", everywhere},
		{"2001:db8::1", "2001:db8::9", netip.AddrPort{}},
		{"2001:db8::2", "2001:db8::9", specific},
		{"::ffff:127.0.0.1", "::ffff:127.0.0.1", everywhere},
		{"::ffff:127.0.0.1", "::ffff:192.0.2.9", netip.AddrPort{}},
		{"192.0.2.1", "192.0.2.9", netip.AddrPort{}},
	} {
		if via, ok := now.route(tcp, netip.AddrPortFrom(ip(test.local), 80), ip(test.client)); ok != test.want.IsValid() || ok && via != test.want {
			t.Errorf("%s to %s: got %v, %t", test.client, test.local, via, ok)
		}
	}
}

func TestATakenPortIsHeldOnceItIsFree(t *testing.T) {
	at := freeAddress(t)
	squatter, err := net.Listen("tcp", at.String())
	must(t, err)
	defer squatter.Close()
	r := serve(t, Config{Ports: []Port{{Address: at.Addr(), Protocol: "TCP", Port: at.Port()}}})
	r.reload()
	squatter.Close()
	eventually(t, "the port is held", func() bool { return errors.Is(refusal(at.Addr(), at.Port()), syscall.ECONNRESET) })
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	if r.logs("Cannot bind") != 1 || r.server.retry != nil {
		t.Errorf("logged %d times, with the timer %v", r.logs("Cannot bind"), r.server.retry)
	}
}
