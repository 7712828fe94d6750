package netd

import (
	"cmp"
	"io"
	"log"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
)

const shop = ".shop.svc.cluster.local."

func services() []Service {
	peer := []NamedPort{{Name: "peer", Protocol: "TCP", Port: 7000}}
	return []Service{
		{
			Namespace: "shop", Name: "web", ClusterIP: ip("10.88.128.1"), Members: []Member{{Address: ip("10.88.0.9"), Hostname: "web-0"}},
			Ports: []NamedPort{{Name: "http", Protocol: "TCP", Port: 80}, {Name: "quic", Protocol: "UDP", Port: 80}},
		},
		{Namespace: "shop", Name: "db", Members: []Member{{Address: ip("10.88.0.2"), Hostname: "db-0", Ports: peer}, {Address: ip("192.0.2.3"), Ports: peer}}},
		{Namespace: "shop", Name: "six", Members: []Member{{Address: ip("2001:db8::1")}}},
		{Namespace: "shop", Name: "unready"},
		{Namespace: "shop", Name: "inside", ExternalName: "WEB.shop.svc.cluster.local"},
		{Namespace: "shop", Name: "outside", ExternalName: "example.test."},
		{Namespace: "shop", Name: "dangling", ExternalName: "gone.cluster.local"},
		{Namespace: "shop", Name: "loop", ExternalName: "loop" + shop},
	}
}

// summary gives the code and each section's records in order, with the namespace's domain left out.
func summary(reply *dns.Msg) string {
	parts := []string{dns.RcodeToString[reply.Rcode]}
	for i, section := range [][]dns.RR{reply.Answer, reply.Ns, reply.Extra} {
		var records []string
		for _, record := range section {
			data := strings.TrimPrefix(record.String(), record.Header().String())
			if _, isSOA := record.(*dns.SOA); isSOA {
				data = record.Header().Name
			}
			records = append(records, []string{"", "", "+"}[i]+dns.TypeToString[record.Header().Rrtype]+" "+strings.ReplaceAll(data, shop, ""))
		}
		slices.Sort(records)
		parts = append(parts, records...)
	}
	return strings.TrimPrefix(strings.Join(parts, ", "), "NOERROR, ")
}

func TestRecords(t *testing.T) {
	const noData, noName, forwarded = "SOA cluster.local.", "NXDOMAIN, SOA cluster.local.", `TXT "$"`
	var asked atomic.Int32
	r := serve(t, Config{Services: services(), Upstreams: []netip.AddrPort{upstream(t, func(over string, query *dns.Msg) *dns.Msg {
		asked.Add(1)
		return tellTransport(over, query)
	})}})
	six, _ := dns.ReverseAddr("2001:db8::1")
	for query, want := range map[string]string{
		"A web" + shop:                           "A 10.88.128.1",
		"A wEb.SHOP.svc.Cluster.LOCAL.":          "A 10.88.128.1",
		"AAAA web" + shop:                        noData,
		"A web-0.web" + shop:                     "A 10.88.0.9",
		"SRV _http._tcp.web" + shop:              "SRV 0 100 80 web, +A 10.88.128.1",
		"SRV web" + shop:                         "SRV 0 100 80 web, +A 10.88.128.1",
		"SRV _http._udp.web" + shop:              noName,
		"SRV _tcp.web" + shop:                    noData,
		"A db" + shop:                            "A 10.88.0.2, A 192.0.2.3",
		"A db-0.db" + shop:                       "A 10.88.0.2",
		"A 192-0-2-3.db" + shop:                  "A 192.0.2.3",
		"SRV _peer._tcp.db" + shop:               "SRV 0 100 7000 192-0-2-3.db, SRV 0 100 7000 db-0.db, +A 10.88.0.2, +A 192.0.2.3",
		"AAAA six" + shop:                        "AAAA 2001:db8::1",
		"PTR " + six:                             "PTR 2001-db8--1.six",
		"A unready" + shop:                       noName,
		"A shop.svc.cluster.local.":              noData,
		"A other.svc.cluster.local.":             noName,
		"A svc.cluster.local.":                   noData,
		"A cluster.local.":                       noData,
		"TXT dns-version.cluster.local.":         `TXT "1.1.0"`,
		"A 10-88-0-5.shop.pod.cluster.local.":    "A 10.88.0.5",
		"AAAA 1-2-3-4.shop.pod.cluster.local.":   noData,
		"A 1-2-3-400.shop.pod.cluster.local.":    noName,
		"A shop.pod.cluster.local.":              noData,
		"A inside" + shop:                        "A 10.88.128.1, CNAME WEB",
		"AAAA inside" + shop:                     "CNAME WEB, " + noData,
		"CNAME outside" + shop:                   "CNAME example.test.",
		"TXT outside" + shop:                     "CNAME example.test., " + forwarded,
		"A dangling" + shop:                      "NXDOMAIN, CNAME gone.cluster.local., " + noData,
		"A loop" + shop:                          "SERVFAIL",
		"A web" + shop + "lan.":                  noName + "lan.",
		"AXFR cluster.local.":                    "REFUSED",
		"PTR 1.128.88.10.in-addr.arpa.":          "PTR web",
		"PTR 2.0.88.10.in-addr.arpa.":            "PTR db-0.db",
		"PTR 3.2.0.192.in-addr.arpa.":            "PTR 192-0-2-3.db",
		"PTR 77.0.88.10.in-addr.arpa.":           "NXDOMAIN, SOA in-addr.arpa.",
		"PTR lb._dns-sd.0.0.88.10.in-addr.arpa.": "NXDOMAIN, SOA in-addr.arpa.",
		"PTR 0.88.10.in-addr.arpa.":              "SOA in-addr.arpa.",
		"PTR 1.0.89.10.in-addr.arpa.":            forwarded,
		"PTR 10.in-addr.arpa.":                   forwarded,
		"TXT mycluster.local.":                   forwarded,
		"TXT local.":                             forwarded,
		"NS .":                                   forwarded,
	} {
		kind, name, _ := strings.Cut(query, " ")
		for _, over := range []transport{udp, tcp} {
			asked.Store(0)
			reply := r.send(over, question(name, dns.StringToType[kind]))
			if got := summary(reply); got != strings.ReplaceAll(want, "$", string(over)) || (asked.Load() > 0) != strings.Contains(want, forwarded) {
				t.Errorf("%s over %s: got %s after %d forwards, want %s", query, over, got, asked.Load(), want)
			}
			if len(reply.Answer) > 0 && (reply.Answer[0].Header().Name != name || reply.Answer[0].Header().Ttl != 5) {
				t.Errorf("%s: the answer begins with %v", query, reply.Answer[0])
			}
		}
	}
}

func TestLargeAnswersAreTruncatedOverUDP(t *testing.T) {
	many := Service{Namespace: "shop", Name: "many"}
	for i := range byte(50) {
		many.Members = append(many.Members, Member{Address: netip.AddrFrom4([4]byte{10, 88, 1, i})})
	}
	r := serve(t, Config{Services: []Service{many}})
	plain := question("many"+shop, dns.TypeA)
	if reply := r.send(udp, plain); !reply.Truncated || len(reply.Answer) != 29 || reply.IsEdns0() != nil {
		t.Errorf("without EDNS: %v", reply)
	}
	if reply := r.send(tcp, plain); reply.Truncated || len(reply.Answer) != 50 {
		t.Errorf("over TCP: %v", reply)
	}
	extended := plain.SetEdns0(4096, false)
	if reply := r.send(udp, extended); reply.Truncated || len(reply.Answer) != 50 || reply.IsEdns0() == nil {
		t.Errorf("with EDNS: %v", reply)
	}
	extended.IsEdns0().SetVersion(1)
	if reply := r.send(udp, extended); reply.Rcode != dns.RcodeBadVers {
		t.Errorf("with a later EDNS: %v", reply)
	}
}

func TestFailover(t *testing.T) {
	for name, rcode := range map[string]int{"silent": -1, "refusing": dns.RcodeRefused, "failing": dns.RcodeServerFailure} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Int32
			bad := upstream(t, func(_ string, query *dns.Msg) *dns.Msg {
				if asked.Add(1); rcode < 0 {
					return nil
				}
				return new(dns.Msg).SetRcode(query, rcode)
			})
			r := serve(t, Config{Upstreams: []netip.AddrPort{freeAddress(t), bad, upstream(t, tellTransport)}})
			first := map[string]string{"failing": "SERVFAIL"}[name]
			for _, want := range []string{cmp.Or(first, `TXT "udp"`), `TXT "udp"`} {
				if got := summary(r.send(udp, question("example.test.", dns.TypeTXT))); got != want {
					t.Errorf("got %s, want %s", got, want)
				}
				r.reload()
			}
			if asked.Load() != 1 {
				t.Errorf("the bad server was asked %d times", asked.Load())
			}
		})
	}
}

func TestNoUpstreamAndALoopBothFail(t *testing.T) {
	one := serve(t, Config{})
	other := serve(t, Config{Upstreams: []netip.AddrPort{one.Listen}})
	for _, servers := range [][]netip.AddrPort{nil, {one.Listen}, {other.Listen}, {other.Listen, other.Listen}} {
		one.Upstreams = servers
		one.reload()
		began := time.Now()
		if got := summary(one.send(udp, question("example.test.", dns.TypeA))); got != "SERVFAIL" || time.Since(began) >= forwardTimeout {
			t.Errorf("with %v: %s after %v", servers, got, time.Since(began))
		}
		eventually(t, "the loop has ended", func() bool { return len(one.server.forwards)+len(other.server.forwards) == 0 })
	}
}

func TestStopFinishesQueriesAndLeavesNewOnesToTheSuccessor(t *testing.T) {
	for _, over := range []transport{udp, tcp} {
		arrived, proceed := make(chan struct{}), make(chan struct{})
		old := serve(t, Config{Upstreams: []netip.AddrPort{upstream(t, func(over string, query *dns.Msg) *dns.Msg {
			close(arrived)
			<-proceed
			return tellTransport(over, query)
		})}})
		conn, err := dns.Dial(string(over), old.Listen.String())
		must(t, err)
		defer conn.Close()
		must(t, conn.WriteMsg(question("example.test.", dns.TypeTXT)))
		<-arrived
		successor := serve(t, Config{Listen: old.Listen, Services: services()})
		go old.server.stop()
		eventually(t, "it stops", func() bool { _, current := old.server.refresh(); return !current })
		for range 20 {
			if got := summary(successor.send(over, question("web"+shop, dns.TypeA))); got != "A 10.88.128.1" {
				t.Errorf("a new query over %s got %s", over, got)
			}
		}
		close(proceed)
		must(t, conn.SetReadDeadline(time.Now().Add(longWait)))
		reply, err := conn.ReadMsg()
		must(t, err)
		if got := summary(reply); got != `TXT "`+string(over)+`"` {
			t.Errorf("the query under way got %s", got)
		}
	}
}

func FuzzRespond(f *testing.F) {
	for _, query := range []*dns.Msg{question("inside"+shop, dns.TypeSRV).SetEdns0(600, true), question("2.0.88.10.in-addr.arpa.", dns.TypePTR), {}} {
		packed, err := query.Pack()
		must(f, err)
		f.Add(packed)
		f.Add(packed[:len(packed)-3])
	}
	path := filepath.Join(f.TempDir(), "netd.json")
	must(f, Save(path, Config{Listen: freeAddress(f), Services: services()}))
	s, err := start(path, log.New(io.Discard, "", 0), func() {})
	must(f, err)
	f.Cleanup(s.stop)
	f.Fuzz(func(t *testing.T, query []byte) {
		if packed := s.respond(udp, query); packed != nil {
			var reply dns.Msg
			if err := reply.Unpack(packed); err != nil || !reply.Response || len(packed) > largestDatagram || !slices.Equal(packed[:2], query[:2]) {
				t.Errorf("got %x: %v", packed, err)
			}
		}
	})
}
