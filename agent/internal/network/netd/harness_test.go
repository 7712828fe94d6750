package netd

import (
	"log"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const longWait = 20 * time.Second

var (
	ip        = netip.MustParseAddr
	loopback4 = ip("127.0.0.1")
	loopback6 = netip.IPv6Loopback()
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	tick, deadline := time.Tick(5*time.Millisecond), time.After(longWait)
	for !holds() {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("still waiting until %s", what)
		}
	}
}

var givenOut sync.Map

// freeAddress is free for TCP and UDP. It is not on 127.0.0.1, where other tests' sockets come and go.
func freeAddress(t testing.TB) netip.AddrPort {
	t.Helper()
	for {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 53, 0, 1)})
		must(t, err)
		at := listener.Addr().(*net.TCPAddr).AddrPort()
		conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
		listener.Close()
		if err == nil {
			conn.Close()
			if _, used := givenOut.LoadOrStore(at, true); !used {
				return at
			}
		}
	}
}

type rig struct {
	*testing.T
	Config
	path   string
	server *server

	mu     sync.Mutex
	logged strings.Builder
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.Write(line)
}

func (r *rig) logs(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.logged.String(), text)
}

func serve(t *testing.T, c Config) *rig {
	t.Helper()
	if !c.Listen.IsValid() {
		c.Listen = freeAddress(t)
	}
	c.Subnet, c.RelayFrom = netip.MustParsePrefix("10.88.0.0/16"), ip("127.0.0.7")
	r := &rig{T: t, Config: c, path: filepath.Join(t.TempDir(), "netd.json")}
	must(t, Save(r.path, c))
	var err error
	r.server, err = start(r.path, log.New(r, "", 0), func() {})
	must(t, err)
	t.Cleanup(r.server.stop)
	return r
}

func (r *rig) reload() {
	r.Helper()
	must(r, Save(r.path, r.Config))
	must(r, Sync(r.Context(), r.Listen))
}

func (r *rig) send(over transport, query *dns.Msg) *dns.Msg {
	r.Helper()
	reply, _, err := (&dns.Client{Net: string(over), Timeout: longWait}).Exchange(query, r.Listen.String())
	must(r, err)
	return reply
}

func question(name string, kind uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, kind) }

// upstream starts a name server for both transports. It is silent when answer returns nil.
func upstream(t *testing.T, answer func(over string, query *dns.Msg) *dns.Msg) netip.AddrPort {
	at := freeAddress(t)
	for _, over := range []string{"tcp", "udp"} {
		started := make(chan error, 2)
		server := &dns.Server{Addr: at.String(), Net: over, NotifyStartedFunc: func() { started <- nil }}
		server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			if reply := answer(over, query); reply != nil {
				_ = w.WriteMsg(reply)
			}
		})
		go func() { started <- server.ListenAndServe() }()
		must(t, <-started)
		t.Cleanup(func() { _ = server.Shutdown() })
	}
	return at
}

// tellTransport answers every query with a TXT record that names how it came.
func tellTransport(over string, query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.Answer = []dns.RR{&dns.TXT{Hdr: header(query.Question[0].Name, dns.TypeTXT), Txt: []string{over}}}
	return reply
}
