//go:build e2e

package podnet

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
)

var bridgeIP = netip.MustParseAddr("172.17.0.1")

// addBridge makes one as Docker does.
func (r *rig) addBridge() {
	r.ip(r.host, "link add docker0 type bridge", "address add 172.17.0.1/16 dev docker0", "link set docker0 up")
}

func (r *rig) onBridge(name, address string) *machine {
	m := r.newMachine(name, netip.MustParseAddr(address))
	r.ip(r.host, fmt.Sprintf("link add port-%s up master docker0 type veth peer eth0 netns %s", name, m.path()))
	r.ip(m, "address add "+address+"/16 dev eth0", "link set eth0 up", "route add default via 172.17.0.1")
	return m
}

func (r *rig) adopt(pods ...*machine) {
	r.Helper()
	for _, pod := range pods {
		sandbox := pod.sandbox()
		sandbox.Foreign = true
		r.connect(sandbox)
	}
}

// wantForeignWorking takes two foreign pods.
func (r *rig) wantForeignWorking(x, y *machine, hostAs netip.Addr) {
	r.Helper()
	gateway, routes := r.subnet.Gateway(), append(r.serviceOf(x), routesTo(r.clusterIP, 81, r.a.served())...)
	r.program(routes)
	r.want(y, x.served(), x.sees(y.address))
	r.want(y, r.service(), x.sees(y.address))
	r.want(x, r.service(), x.sees(gateway))
	r.want(r.a, r.service(), x.sees(r.a.address))
	r.want(r.host, r.service(), x.sees(gateway))
	r.want(r.host, x.served(), x.sees(hostAs))
	r.want(r.host, at(loopback, 80), x.sees(gateway))
	r.want(r.lan, at(hostIP, 80), x.sees(lanIP))
	r.want(y, at(hostIP, 80), x.sees(y.address))
	r.want(x, at(r.clusterIP, 81), r.a.sees(x.address))
	r.want(x, r.a.served(), r.a.sees(x.address))
	r.want(x, at(r.subnet.DNS(), 53), r.host.sees(x.address))

	r.isolate(routes, Isolation{x.address, Ingress, []Allowance{{only(r.a.address), nil}}})
	r.want(y, x.served(), dropped, tcp)
	r.want(y, r.service(), dropped, tcp)
	r.want(r.a, x.served(), x.sees(r.a.address))

	r.serve(r.host, at(loopback, otherPort))
	r.leadLoopbackTo(y, hostAs)
	r.want(y, at(loopback, otherPort), dropped, udp)
}

func TestForeignBridge(t *testing.T) {
	const sysctl = "/proc/sys/net/bridge/bridge-nf-call-iptables"
	scripts := map[string]string{"plain": "[ ! -e " + sysctl + " ] || echo 0 >" + sysctl}
	if _, err := os.Stat(sysctl); err == nil {
		scripts["br_netfilter"] = "echo 1 >" + sysctl
	}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.addBridge()
			r.shell(r.host, script)
			x, y, stranger := r.onBridge("x", "172.17.0.2"), r.onBridge("y", "172.17.200.3"), r.onBridge("stranger", "172.17.0.4")
			// This is how Docker 28 guards its containers.
			r.shell(r.host, `iptables-nft -t nat -A POSTROUTING -s 172.17.0.0/16 ! -o docker0 -j MASQUERADE
				iptables-nft -t raw -A PREROUTING -d 172.17.0.0/16 ! -i docker0 -j DROP
				iptables-nft -P FORWARD DROP; iptables-nft -A FORWARD -i docker0 -j ACCEPT
				iptables-nft -A FORWARD -o docker0 -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT`)
			r.adopt(x, y)
			r.program()
			r.want(x, stranger.served(), stranger.sees(x.address))
			r.want(stranger, x.served(), x.sees(stranger.address))
			r.want(r.a, stranger.served(), dropped, tcp)
			r.want(stranger, r.a.served(), dropped, tcp)
			r.wantForeignWorking(x, y, bridgeIP)
			r.want(stranger, at(hostIP, 81), refused, tcp)

			r.must(r.newKernel("/agent").Close())
			if left := r.shell(r.host, "cat /proc/sys/net/ipv4/conf/docker0/route_localnet; iptables-nft-save"); left[0] != '0' || strings.Contains(left, r.kernel.id) {
				t.Errorf("something is left:\n%s", left)
			}
		})
	}
}

func TestOnlyDockersBridgesAreLeftToItsRules(t *testing.T) {
	r := newRig(t)
	r.shell(r.host, "iptables-nft -P FORWARD DROP")
	r.wantMended("FORWARD")
	for _, link := range []struct{ was, name, want string }{
		{"uplink", "br-0123456789ab", dropped}, {"br-0123456789ab", "br-lan", r.lan.sees(hostIP)}, {"br-lan", "docker0", dropped},
	} {
		r.ip(r.host, "link set "+link.was+" down", "link set "+link.was+" name "+link.name+" up")
		r.wantMended()
		r.want(r.a, r.lan.served(), link.want)
	}
}

func TestForeignVeth(t *testing.T) {
	r := newRig(t)
	host := netip.MustParseAddr("10.66.0.1")
	x, y := r.newMachine("x", host.Next()), r.newMachine("y", host.Next().Next())
	for _, m := range []*machine{x, y} {
		link, address := "ptp-"+m.name, m.address.String()
		r.ip(r.host, "link add "+link+" up type veth peer eth0 netns "+m.path(), "address add 10.66.0.1 dev "+link, "route add "+address+" dev "+link,
			"route add fd00::/64 dev "+link+" metric "+address[len(address)-1:], "route replace fd01::/64 via fe80::1 dev "+link)
		r.ip(m, "address add "+address+" dev eth0", "link set eth0 up", "route add 10.66.0.1 dev eth0", "route add default via 10.66.0.1")
	}
	r.adopt(x, y)
	r.wantForeignWorking(x, y, host)
	for address, want := range map[string]bool{"10.66.0.2": true, "fd00::2": true, "fd01::2": false, "fd02::2": false, "10.66.0.9": false, r.clusterIP.String(): false} {
		if got := BehindVeth(netip.MustParseAddr(address)); got != want {
			t.Errorf("BehindVeth(%s) is %t", address, got)
		}
	}
	if _, err := r.kernel.Connect(Sandbox{Address: netip.MustParseAddr("10.66.0.9"), Foreign: true}); !errors.Is(err, ErrBypassed) {
		t.Errorf("got %v, want %v", err, ErrBypassed)
	}
}

func TestHandover(t *testing.T) {
	r := newRig(t)
	r.addBridge()
	old, x := r.onBridge("old", "172.17.255.2"), r.onBridge("x", "172.17.0.2")
	r.clusterIP = old.address
	// Nothing tracks the connections that are open at an upgrade.
	r.must(r.kernel.Close())
	fromHost, fromPod := r.hold(r.host, tcp, old.served()), r.hold(x, tcp, old.served())
	r.open(r.kernel, Preference{Required: r.subnet.Prefix})
	r.pods = nil
	r.connect(r.a.sandbox())
	r.adopt(x)
	rules := r.rules(routesTo(old.address, servedPort, r.a.served()))
	rules.Handover = []netip.Addr{old.address}
	r.must(r.kernel.Program(rules))
	for range 2 {
		r.wantOn(fromHost, old.sees(bridgeIP))
		r.wantOn(fromPod, old.sees(x.address))
		r.want(r.host, old.served(), r.a.sees(bridgeIP))
		r.want(x, old.served(), r.a.sees(x.address))
	}

	// The cluster IP outlasts the runtime's network.
	r.ip(r.host, "link del docker0", "route del default")
	r.pods = r.pods[:1]
	r.program(routesTo(old.address, servedPort, r.a.served()))
	r.want(r.host, old.served(), r.a.sees(r.subnet.Gateway()))
	r.clusterIP = r.subnet.Services().First
	r.program()
	if routes := r.ip(r.host, "route"); strings.Contains(routes, old.address.String()) {
		t.Errorf("its route is left:\n%s", routes)
	}
}
