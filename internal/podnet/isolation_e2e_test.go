//go:build e2e

package podnet

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"podagent/internal/host/netns"
)

func (r *rig) isolate(routes []Route, isolations ...Isolation) {
	r.Helper()
	rules := r.rules(routes)
	rules.Isolations = isolations
	r.must(r.kernel.Program(rules))
}

func TestIngress(t *testing.T) {
	r := newRig(t)
	gateway, relay, routes := r.subnet.Gateway(), r.host.as(r.subnet.Relay()), r.serviceOf(r.a)
	r.program(routes)
	earlier := r.hold(r.b, tcp, r.service())
	r.isolate(routes, Isolation{r.a.address, Ingress, nil})
	r.wantOn(earlier, r.a.sees(r.b.address))
	r.want(r.b, r.a.served(), dropped)
	r.want(r.b, r.service(), dropped)
	r.want(r.lan, at(hostIP, 80), dropped)
	r.want(relay, r.a.served(), dropped)
	r.want(relay, at(hostIP, 80), dropped)
	r.want(r.host, r.a.served(), r.a.sees(gateway))
	r.want(r.a, r.service(), r.a.sees(gateway))
	r.want(r.a, r.b.served(), r.b.sees(r.a.address))

	r.isolate(routes, Isolation{r.a.address, Ingress, []Allowance{
		{only(r.b.address), []PortRange{{tcp, servedPort - 1, servedPort}}}, {Merge(append(only(lanIP), only(relay.source)...)), nil},
	}})
	r.want(r.b, r.service(), r.a.sees(r.b.address), tcp)
	r.want(r.b, r.service(), dropped, udp)
	r.want(r.b, at(r.a.address, otherPort), dropped, tcp)
	r.want(r.c, r.service(), dropped, tcp)
	r.want(r.lan, at(hostIP, 80), r.a.sees(lanIP))
	r.want(relay, r.a.served(), r.a.sees(relay.source))
	// An allowance publishes nothing.
	r.want(r.lan, r.a.served(), dropped, tcp)

	r.program(routes)
	r.wantWorking()
}

func TestEgress(t *testing.T) {
	r := newRig(t)
	gateway, dns := r.subnet.Gateway(), at(r.subnet.DNS(), 53)
	r.serve(r.host, at(gateway, otherPort))
	routes := append(r.serviceOf(r.a), routesTo(r.clusterIP, 81, at(gateway, otherPort))...)
	r.isolate(routes, Isolation{r.b.address, Egress, nil})
	r.want(r.b, r.service(), dropped)
	r.want(r.b, dns, dropped)
	r.want(r.b, at(gateway, DNSPort), dropped, udp)
	r.want(r.b, r.lan.served(), dropped, tcp)
	r.want(r.b, r.host.served(), dropped, tcp)
	r.want(r.b, at(r.clusterIP, 81), dropped, tcp)
	r.want(r.a, r.b.served(), r.b.sees(r.a.address))
	r.want(r.host, r.b.served(), r.b.sees(gateway))

	allowed := Isolation{r.b.address, Egress, []Allowance{
		{only(dns.Addr()), []PortRange{{udp, 53, 53}}}, {[]AddressRange{{r.a.address, r.a.address}, {hostIP, lanIP}}, []PortRange{{tcp, servedPort, servedPort}}},
	}}
	r.isolate(routes, allowed)
	r.want(r.b, dns, r.host.sees(r.b.address), udp)
	r.want(r.b, dns, dropped, tcp)
	r.want(r.b, r.service(), r.a.sees(r.b.address), tcp)
	r.want(r.b, r.lan.served(), r.lan.sees(hostIP), tcp)
	r.want(r.b, r.host.served(), r.host.sees(r.b.address), tcp)
	r.want(r.b, r.c.served(), dropped, tcp)

	// Both ends must agree.
	r.isolate(routes, allowed, Isolation{r.a.address, Ingress, nil})
	r.want(r.b, r.service(), dropped, tcp)
}

// wantHeard sends one datagram, and looks at the receiver: an answer would go to the address's owner.
func (r *rig) wantHeard(from client, to *machine, want bool) {
	r.Helper()
	var socket *net.UDPConn
	r.must(netns.Do(to.namespace, func() (err error) {
		socket, err = net.ListenUDP("udp4", nil)
		return err
	}))
	defer socket.Close()
	_, err := r.hold(from, udp, at(to.address, socket.LocalAddr().(*net.UDPAddr).AddrPort().Port())).Write([]byte("?"))
	r.must(err)
	r.must(socket.SetDeadline(time.Now().Add(map[bool]time.Duration{true: patience, false: silence}[want])))
	if _, err := socket.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) == want {
		r.Errorf("%s as %s to %s: got %v, want heard to be %t", from, from.source, to, err, want)
	}
}

func TestNobodySendsFromAnothersAddress(t *testing.T) {
	r := newRig(t)
	r.shell(r.host, "for link in /proc/sys/net/ipv4/conf/*; do echo 0 >$link/rp_filter; done")
	unused := r.subnet.Pods().Last
	r.ip(r.a, "address add "+r.b.address.String()+" dev eth0", "address add "+unused.String()+" dev eth0")
	r.ip(r.lan, "address add "+r.b.address.String()+" dev eth0")
	for _, to := range []*machine{r.c, r.host} {
		r.wantHeard(r.a.as(r.a.address), to, true)
		r.wantHeard(r.a.as(r.b.address), to, false)
		r.wantHeard(r.a.as(unused), to, false)
		r.wantHeard(r.lan.as(r.b.address), to, false)
	}
}
