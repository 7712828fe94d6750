//go:build e2e

package podnet

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/nftables"

	"podagent/internal/testkit"
)

func TestPodsReachEachOtherTheHostAndTheLAN(t *testing.T) {
	r := newRig(t)
	r.want(r.a, r.b.served(), r.b.sees(r.a.address))
	r.want(r.host, r.a.served(), r.a.sees(r.subnet.Gateway()))
	r.want(r.a, r.host.served(), r.host.sees(r.a.address))
	r.want(r.a, r.lan.served(), r.lan.sees(hostIP))
	r.wantPing(r.a, lanIP)
	if link := r.ip(r.a, "address show eth0"); !strings.Contains(link, "mtu 1400") || strings.Contains(link, "inet6") {
		t.Errorf("want the uplink's MTU and no IPv6, got %s", link)
	}
	r.pods = r.pods[1:]
	r.program()
	r.want(r.a, r.b.served(), dropped)
	r.want(r.a, r.host.served(), dropped)
}

func TestClusterIP(t *testing.T) {
	r := newRig(t)
	r.program(r.serviceOf(r.a))
	// A pod that calls itself uses up the ICMP errors that the host sends it in that second.
	for _, from := range []*machine{r.a, r.host} {
		r.wantPing(from, r.clusterIP)
		r.want(from, at(r.clusterIP, servedPort), refused)
	}
	r.wantWorking()
	r.program(r.serviceOf(r.a, r.b, r.c))
	r.wantSpread(r.a, r.service(), "abc")
	r.wantSpread(r.lan, at(hostIP, 80), "abc")
	r.program(r.serviceOf(r.a, r.b, r.b))
	r.wantSpread(r.host, r.service(), "abb")
	r.program(r.serviceOf(slices.Repeat([]*machine{r.a, r.b, r.c}, 300)...))
	r.wantSpread(r.host, r.service(), "abc")
}

func TestNoEndpointMeansRefusal(t *testing.T) {
	r := newRig(t)
	r.program(r.serviceOf())
	r.want(r.a, r.service(), refused)
	r.want(r.host, r.service(), refused)
	r.want(r.lan, at(hostIP, 80), refused)
	r.want(r.host, at(loopback, 80), refused)
}

func TestPublishedPort(t *testing.T) {
	r := newRig(t)
	gateway := r.subnet.Gateway()
	r.program(routesTo(anyIP, 80, r.a.served()), routesTo(hostIP, 81, r.b.served()), routesTo(anyIP, 81, r.c.served()))
	r.want(r.lan, at(hostIP, 80), r.a.sees(lanIP))
	r.want(r.b, at(hostIP, 80), r.a.sees(r.b.address))
	r.want(r.a, at(hostIP, 80), r.a.sees(gateway))
	r.want(r.host, at(hostIP, 80), r.a.sees(hostIP))
	r.want(r.host, at(loopback, 80), r.a.sees(gateway))
	r.want(r.lan, at(hostIP, 81), r.b.sees(lanIP))
	r.want(r.host, at(loopback, 81), r.c.sees(gateway))
	// The same port of another machine is not taken.
	r.want(r.b, at(lanIP, 80), refused)
	r.want(r.host, at(lanIP, 80), refused)
}

// leadLoopbackTo has a machine send what is for 127.0.0.1 to the host.
func (r *rig) leadLoopbackTo(m *machine, host netip.Addr) {
	r.shell(m, "echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet; ip route add 127.0.0.1 via "+host.String())
}

func TestLoopbackStaysTheHosts(t *testing.T) {
	r := newRig(t)
	r.serve(r.host, at(loopback, otherPort))
	r.program(routesTo(loopback, 80, r.a.served()), routesTo(anyIP, 81, r.a.served()))
	r.want(r.host, at(loopback, 80), r.a.sees(r.subnet.Gateway()))
	r.want(r.lan, at(hostIP, 80), refused)
	r.leadLoopbackTo(r.lan, hostIP)
	r.leadLoopbackTo(r.b, r.subnet.Gateway())
	for _, from := range []*machine{r.lan, r.b} {
		r.want(from, at(loopback, 80), dropped)
		r.want(from, at(loopback, otherPort), dropped)
	}
}

func TestTheLANReachesOnlyWhatIsPublished(t *testing.T) {
	r := newRig(t)
	r.program(r.serviceOf(r.a))
	for _, to := range []netip.AddrPort{r.service(), r.a.served(), at(r.subnet.DNS(), 53), at(r.subnet.Gateway(), DNSPort)} {
		r.want(r.lan, to, dropped)
	}
	r.want(r.host, at(r.subnet.DNS(), 53), r.host.sees(r.subnet.Gateway()))
	r.want(r.host, at(r.subnet.Gateway(), DNSPort), r.host.sees(r.subnet.Gateway()))
}

func TestSources(t *testing.T) {
	r := newRig(t)
	admit := func(sources []AddressRange) {
		routes := routesTo(anyIP, 80, r.a.served())
		routes[0].Sources, routes[1].Sources = sources, sources
		r.program(routes)
		r.want(r.host, at(hostIP, 80), r.a.sees(hostIP))
		r.want(r.host, at(loopback, 80), r.a.sees(r.subnet.Gateway()))
	}
	admit(only(lanIP))
	r.want(r.lan, at(hostIP, 80), r.a.sees(lanIP))
	r.want(r.b, at(hostIP, 80), dropped)
	admit([]AddressRange{})
	r.want(r.lan, at(hostIP, 80), dropped)
	admit([]AddressRange{RangeOf(netip.MustParsePrefix("0.0.0.0/0"))})
	r.want(r.lan, at(hostIP, 80), r.a.sees(lanIP))
}

func TestEndpointsThatAreNoPods(t *testing.T) {
	r := newRig(t)
	r.program(r.serviceOf(r.host))
	r.want(r.a, r.service(), r.host.sees(r.a.address))
	r.want(r.host, r.service(), r.host.sees(r.subnet.Gateway()))
	r.want(r.lan, at(hostIP, 80), r.host.sees(lanIP))
	r.want(r.host, at(loopback, 80), r.host.sees(loopback))

	r.serve(r.host, at(loopback, 80))
	r.program(r.serviceOf(r.lan))
	r.want(r.a, r.service(), r.lan.sees(hostIP))
	r.want(r.host, r.service(), r.lan.sees(hostIP))
	r.want(r.lan, at(hostIP, 80), r.lan.sees(hostIP))
	// That is left to whoever holds the port.
	r.want(r.host, at(loopback, 80), r.host.sees(loopback))
}

func sticky(affinity time.Duration, routes []Route) []Route {
	for i := range routes {
		routes[i].Affinity = affinity
	}
	return routes
}

// restart replaces the kernel as a new run of the agent does.
func (r *rig) restart() {
	r.Helper()
	r.kernel = r.newKernel("/agent")
	if opened := r.open(r.kernel, Preference{}); !opened.Found || opened.Subnet != r.subnet {
		r.Fatalf("got %+v, want to find %s", opened, r.subnet)
	}
}

func TestAffinity(t *testing.T) {
	r := newRig(t)
	r.program(sticky(time.Hour, r.serviceOf(r.a, r.b)))
	r.wantSpread(r.c, r.service(), "a")
	r.wantSpread(r.host, r.service(), "b")
	r.wantSpread(r.host.as(r.subnet.Gateway()), at(hostIP, 80), "b")
	// A new client would get the first of each list.
	r.program(sticky(time.Hour, r.serviceOf(r.c, r.b, r.a)))
	r.wantSpread(r.c, r.service(), "a")
	r.restart()
	r.program(sticky(time.Hour, r.serviceOf(r.c, r.b, r.a)))
	r.wantSpread(r.c, r.service(), "a")
	r.program(sticky(time.Hour, r.serviceOf(r.c, r.b)))
	r.wantSpread(r.c, r.service(), "c")
	r.program(sticky(time.Hour, r.serviceOf(r.a, r.b, r.c)))
	r.wantSpread(r.c, r.service(), "c")
	r.program(r.serviceOf(r.a, r.b, r.c))
	r.wantSpread(r.c, r.service(), "abc")
}

func TestAffinityEnds(t *testing.T) {
	r := newRig(t)
	routes := sticky(200*time.Millisecond, r.serviceOf(r.a, r.b))
	r.program(routes)
	r.want(r.c, r.service(), r.a.sees(r.c.address), tcp)
	testkit.Eventually(t, "the kernel forgets the client", func() bool {
		clients, err := new(nftables.Conn).GetSetElements(&nftables.Set{Table: r.kernel.table.Table, Name: clientsOf(routes[0], r.a.served())})
		r.must(err)
		return len(clients) == 0
	})
	r.want(r.c, r.service(), r.b.sees(r.c.address), tcp)
}

// underLoad repeats change while clients of every kind expect an answer from a pod.
func (r *rig) underLoad(changes int, change func(round int)) {
	var done atomic.Bool
	var requests atomic.Int32
	var clients sync.WaitGroup
	defer clients.Wait()
	defer done.Store(true)
	for from, to := range map[*machine]netip.AddrPort{r.c: r.service(), r.host: at(loopback, 80), r.lan: at(hostIP, 80)} {
		clients.Go(func() {
			for !done.Load() {
				if answer := ask(from, tcp, to, patience); strings.Index(answer, " ") != 1 {
					r.Errorf("%s to %s: %s", from, to, answer)
					return
				}
				requests.Add(1)
			}
		})
	}
	round := 0
	for ; !r.Failed() && (round < changes || requests.Load() < 500); round++ {
		change(round)
	}
	r.Logf("%d requests during %d changes", requests.Load(), round)
}

func TestChangesUnderLoad(t *testing.T) {
	r := newRig(t)
	r.program(r.serviceOf(r.a))
	r.underLoad(200, func(round int) {
		routes := r.serviceOf([][]*machine{{r.a, r.b}, {r.c}, {r.a, r.b, r.c}, {r.b}}[round%4]...)
		r.program(sticky(time.Duration(round%3)*time.Hour, routes))
	})
}

func TestRestartsUnderLoad(t *testing.T) {
	r := newRig(t)
	r.program(r.serviceOf(r.a, r.b))
	conn := r.hold(r.lan, tcp, at(hostIP, 80))
	r.underLoad(10, func(int) {
		r.restart()
		for _, pod := range []*machine{r.a, r.b, r.c} {
			_, err := r.kernel.Connect(pod.sandbox())
			r.must(err)
		}
		r.program(r.serviceOf(r.a, r.b))
	})
	r.wantOn(conn, r.a.sees(lanIP))
}

func TestUDPFlowsFollowTheRules(t *testing.T) {
	r := newRig(t)
	inside, outside := r.hold(r.c, udp, r.service()), r.hold(r.lan, udp, at(hostIP, 80))
	want := func(pod *machine) {
		t.Helper()
		if pod == nil {
			r.wantOn(inside, refused)
			r.wantOn(outside, refused)
			return
		}
		r.wantOn(inside, pod.sees(r.c.address))
		r.wantOn(outside, pod.sees(lanIP))
	}
	want(nil)
	r.program(r.serviceOf(r.a))
	want(r.a)
	r.program(r.serviceOf(r.b, r.a))
	want(r.a)
	r.program(r.serviceOf(r.b))
	want(r.b)
	r.program(r.serviceOf())
	want(nil)
	r.restart()
	r.program(r.serviceOf(r.a))
	want(r.a)
	r.program()
	want(nil)
	r.program(r.serviceOf(r.b))
	want(r.b)
	// The Service is deleted while the agent is down.
	r.restart()
	r.program()
	want(nil)
}

func TestUDPFlowsLeaveAPortThatIsGivenBack(t *testing.T) {
	r := newRig(t)
	r.program(routesTo(anyIP, servedPort))
	conn := r.hold(r.lan, udp, r.host.served())
	r.wantOn(conn, refused)
	r.program()
	r.wantOn(conn, r.host.sees(lanIP))
}

func TestConnections(t *testing.T) {
	r := newRig(t)
	r.program(r.serviceOf(r.a))
	conn := r.hold(r.c, tcp, r.service())
	r.hold(r.c, tcp, r.b.served())
	r.program(r.serviceOf(r.b))
	r.wantOn(conn, r.a.sees(r.c.address))
	open := func() []netip.AddrPort {
		open, err := r.kernel.Connections()
		r.must(err)
		return open
	}
	if got := open(); !slices.Equal(got, []netip.AddrPort{r.a.served()}) {
		t.Errorf("got %v, want only %v", got, r.a.served())
	}
	if got, err := ConnectionsIn(r.host.sandbox()); err != nil || !slices.Equal(got, open()) {
		t.Errorf("from outside, got %v, %v", got, err)
	}
	r.must(conn.Close())
	r.want(r.c, at(r.clusterIP, 81), refused)
	testkit.Eventually(t, "no connection is listed", func() bool { return len(open()) == 0 })
}
