//go:build e2e

package podnet

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/host/netns"
)

// programAll uses every kind of rule, and leaves wantWorking true.
func (r *rig) programAll() {
	r.Helper()
	routes := sticky(time.Hour, r.serviceOf(r.a))
	routes[2].Sources = []AddressRange{RangeOf(netip.MustParsePrefix("128.0.0.0/1"))}
	rules := r.rules(routes, routesTo(anyIP, 82, r.lan.served(), r.b.served()), routesTo(loopback, 83))
	rules.Handover = []netip.Addr{r.clusterIP.Next()}
	rules.Isolations = []Isolation{
		{r.c.address, Ingress, []Allowance{{only(r.a.address), []PortRange{{tcp, 1, servedPort}}}}}, {r.c.address, Egress, []Allowance{{only(lanIP), nil}}},
	}
	r.must(r.kernel.Program(rules))
}

func TestMendPutsBack(t *testing.T) {
	r := newRig(t)
	r.programAll()
	name := r.kernel.table.Name
	for _, harm := range []struct{ script, want string }{
		{"nft flush ruleset", "the table"},
		{"nft flush table ip " + name, "the table"},
		{"nft flush chain ip " + name + " leave", "the table"},
		{"nft insert rule ip " + name + " arrive drop", "the table"},
		{"nft delete chain ip " + name + " route-own", "the table"},
		{fmt.Sprintf("nft delete element ip %s pods { %s }", name, r.b.address), "the table"},
		{"nft flush map ip " + name + " fronts", "the table"},
		{"nft add table ip " + name + " '{ flags dormant; }'", "the table"},
		{"ip route del " + r.subnet.String(), "the routes"},
		{"ip address del " + r.subnet.Relay().String() + "/32 dev " + name, "the routes"},
		{"ip link set " + name + " down", "the routes"},
		{"echo 0 >/proc/sys/net/ipv4/ip_forward", "the routes"},
	} {
		r.shell(r.host, harm.script)
		r.wantMended(harm.want)
		if r.wantWorking(); t.Failed() {
			t.Fatal("after:", harm.script)
		}
		r.wantMended()
	}
}

func TestMendNamesLostPods(t *testing.T) {
	r := newRig(t)
	r.programAll()
	pods := map[netip.Addr]*machine{r.a.address: r.a, r.b.address: r.b, r.c.address: r.c}
	for command, want := range map[string][]netip.Addr{
		"link del " + r.pods[0].Link:           {r.a.address},
		"link set " + r.pods[1].Link + " down": {r.b.address},
		"route del " + r.a.address.String():    {r.a.address},
		"link del " + r.kernel.anchorName():    {r.a.address, r.b.address, r.c.address},
	} {
		r.ip(r.host, command)
		_, lost, err := r.kernel.Mend()
		if err != nil || !slices.Equal(lost, want) {
			t.Errorf("%s: got %v, %v; want %v", command, lost, err, want)
		}
		for _, address := range lost {
			_, err := r.kernel.Connect(pods[address].sandbox())
			r.must(err)
		}
		r.wantMended()
		if r.wantWorking(); t.Failed() {
			t.Fatal("after:", command)
		}
	}
}

func TestMendEndsFlowsThatMissedTheTable(t *testing.T) {
	r := newRig(t)
	r.programAll()
	// Another's rule keeps the kernel tracking and translating.
	r.shell(r.host, "nft flush ruleset; iptables-nft -t nat -A POSTROUTING -s 203.0.113.0/24 -j MASQUERADE")
	outbound, service := r.hold(r.b, udp, r.lan.served()), r.hold(r.b, udp, r.service())
	r.wantOn(outbound, r.lan.sees(r.b.address))
	exchange(service, silence)
	r.wantMended("the table")
	r.wantOn(outbound, r.lan.sees(hostIP))
	r.wantOn(service, r.a.sees(r.b.address))
}

func TestTwoAgentsLeaveEachOtherAlone(t *testing.T) {
	r := newRig(t)
	r.shell(r.host, "iptables-nft -N DOCKER-USER; iptables-nft -A FORWARD -j DOCKER-USER; iptables-nft -P FORWARD DROP")
	r.programAll()
	r.wantMended("FORWARD")
	other := &rig{TB: t, host: r.host, lan: r.lan, kernel: r.newKernel("/other")}
	other.subnet = r.open(other.kernel, Preference{Stored: r.subnet.Prefix}).Subnet
	if other.subnet.Overlaps(r.subnet.Prefix) {
		t.Fatalf("the agents have %s and %s", r.subnet, other.subnet)
	}
	other.clusterIP, other.a = other.subnet.Services().First, other.newPod("other")
	other.program(routesTo(anyIP, 90, other.a.served()))
	before := r.generation()
	for range 3 {
		r.wantMended()
		other.wantMended()
		r.programAll()
	}
	if after := r.generation(); after != before {
		t.Errorf("the rules were written %d times", after-before)
	}
	r.wantWorking()
	r.want(r.lan, at(hostIP, 90), other.a.sees(lanIP))
	r.want(r.a, other.a.served(), dropped)
	r.want(other.a, r.service(), dropped)
	r.want(r.b, at(hostIP, 90), other.a.sees(hostIP))
	r.must(other.kernel.Close())
	r.wantMended()
	r.wantWorking()
}

func TestFirewallThatDrops(t *testing.T) {
	for _, program := range []string{"iptables-nft", "iptables-legacy"} {
		t.Run(program, func(t *testing.T) {
			r := newRig(t)
			run := func(script string) string { return r.shell(r.host, strings.ReplaceAll(script, "iptables", program)) }
			const theirs = `iptables-restore <<END
*filter
:INPUT DROP
:FORWARD DROP
:DOCKER-USER -
:DOCKER-FORWARD -
-A INPUT -i lo -j ACCEPT
-A INPUT -m conntrack --ctstate INVALID -j DROP
-A INPUT -p tcp -m multiport --dports 22,443 -m addrtype --dst-type LOCAL -j REJECT --reject-with tcp-reset
-A INPUT -p icmp --icmp-type echo-request -j ACCEPT
-A FORWARD -j DOCKER-USER
-A FORWARD -j DOCKER-FORWARD
-A DOCKER-USER -i uplink -p tcp --dport 9090 -j DROP
-A DOCKER-FORWARD -m comment --comment theirs -j DROP
COMMIT
END`
			run(theirs)
			before := run("iptables -S")
			r.program(r.serviceOf(r.a), routesTo(anyIP, 81, at(r.a.address, otherPort)), routesTo(anyIP, 82, r.host.served()), routesTo(r.clusterIP, 82, r.lan.served()))
			r.wantMended("FORWARD", "INPUT")
			r.wantWorking()
			r.want(r.lan, at(hostIP, 81), dropped, tcp)
			r.want(r.lan, at(hostIP, 81), r.a.sees(lanIP), udp)
			r.want(r.lan, at(hostIP, 82), r.host.sees(lanIP))
			r.want(r.a, at(r.clusterIP, 82), r.lan.sees(hostIP))
			r.want(r.host, at(r.clusterIP, 82), r.lan.sees(hostIP))
			r.want(r.lan, r.host.served(), dropped, tcp)
			r.want(r.a, r.host.served(), dropped, tcp)

			want := "-P FORWARD DROP\n-A FORWARD -j DOCKER-USER\n-A FORWARD -m mark --mark 0x8000000/0x8000000 -m comment --comment " +
				r.kernel.table.Name + " -j ACCEPT\n-A FORWARD -j DOCKER-FORWARD\n"
			for _, script := range []string{
				":", `saved=$(iptables-save); echo "$saved" | iptables-restore`,
				// Docker starts again.
				"for chain in DOCKER-FORWARD DOCKER-USER; do iptables -D FORWARD -j $chain; iptables -I FORWARD -j $chain; done",
			} {
				r.wantMended()
				run(script)
				r.wantMended()
				if got := strings.ReplaceAll(run("iptables -S FORWARD"), `"`, ""); got != want {
					t.Errorf("after %s, got:\n%swant:\n%s", script, got, want)
				}
			}

			run("iptables -F")
			r.wantMended("FORWARD", "INPUT")
			r.want(r.b, r.service(), r.a.sees(r.b.address))
			r.want(r.b, at(r.subnet.DNS(), 53), r.host.sees(r.b.address))

			// A change of the rules comes before Mend does.
			r.shell(r.host, "nft flush ruleset")
			run(theirs)
			r.program(r.serviceOf(r.a))
			r.wantMended("FORWARD", "INPUT")
			r.wantWorking()

			r.must(r.newKernel("/agent").Close())
			r.want(r.host, r.host.served(), r.host.sees(hostIP))
			if after := run("iptables -S"); after != before {
				t.Errorf("got:\n%swant:\n%s", after, before)
			}
			if left := r.shell(r.host, "nft list ruleset; ip address; ip route show table all"); strings.Contains(left, r.kernel.id) || r.kernel.Exists() {
				t.Errorf("something is left:\n%s", left)
			}
			r.must(r.kernel.Close())
		})
	}
}

func TestNftLoadsItsOwnListing(t *testing.T) {
	r := newRig(t)
	r.shell(r.host, "nft add table ip filter; nft add chain ip filter FORWARD '{ type filter hook forward priority 0; policy drop; }'")
	r.programAll()
	r.wantMended("FORWARD")
	r.wantWorking()
	r.shell(r.host, `saved=$(nft list ruleset); printf 'flush ruleset\n%s\n' "$saved" | nft -f -`)
	r.wantWorking()
	r.want(r.b, r.c.served(), dropped, tcp)
	_, _, err := r.kernel.Mend()
	r.must(err)
	r.wantMended()
	r.wantWorking()
	r.program(r.serviceOf(r.b))
	r.want(r.c, r.service(), r.b.sees(r.c.address))
	r.must(r.kernel.Close())
	if left := r.shell(r.host, "nft list ruleset"); strings.Contains(left, "mark") {
		t.Errorf("something is left:\n%s", left)
	}
}

func TestSubnetChoice(t *testing.T) {
	r := newHost(t)
	prefix := netip.MustParsePrefix
	r.ip(r.host, "route add 10.0.0.0/8 via 192.0.2.2 table 7", "route add 0.0.0.0/1 via 192.0.2.2")
	kernel := r.newKernel("/agent")
	if _, err := kernel.Open(Preference{Required: prefix("10.1.0.0/24")}); err == nil || !strings.Contains(err.Error(), "overlaps 10.0.0.0/8") || kernel.Exists() {
		t.Errorf("got %v, want a refusal", err)
	}
	for within, preference := range map[string]Preference{
		"172.28.0.0/14":    {Stored: prefix("10.216.0.0/20")},
		"192.168.192.0/18": {Avoid: []netip.Prefix{prefix("172.16.0.0/12")}},
		"100.64.0.0/20":    {Stored: prefix("100.64.0.0/20")},
		"172.20.1.0/24":    {Required: prefix("172.20.1.0/24"), Stored: prefix("100.64.0.0/20")},
	} {
		if opened := r.open(kernel, preference); opened.Found || !prefix(within).Contains(opened.Subnet.Addr()) || !kernel.Exists() {
			t.Errorf("%+v: got %+v, want a new one within %s", preference, opened, within)
		}
		r.must(kernel.Close())
	}
}

func TestLinksFollowSandboxes(t *testing.T) {
	r := newRig(t)
	next := r.newMachine("next", r.a.address)
	sandbox := next.sandbox()
	sandbox.Sysctls = []corev1.Sysctl{{Name: "net.ipv4.conf.eth0.arp_ignore", Value: "2"}}
	_, err := r.kernel.Connect(sandbox)
	r.must(err)
	r.want(r.b, next.served(), next.sees(r.b.address))
	if got := r.shell(next, "cat /proc/sys/net/ipv4/conf/eth0/arp_ignore"); got != "2\n" {
		t.Errorf("the sysctl is %q", got)
	}
	for range 2 {
		r.must(r.kernel.Disconnect(r.b.address))
	}
	if _, err := r.kernel.Connect(Sandbox{ID: "b", Namespace: os.DevNull, Address: r.b.address}); !errors.Is(err, netns.ErrNotSeen) {
		t.Errorf("got %v, want %v", err, netns.ErrNotSeen)
	}
	linked := r.open(r.newKernel("/agent"), Preference{}).Linked
	if slices.SortFunc(linked, netip.Addr.Compare); !slices.Equal(linked, []netip.Addr{r.a.address, r.c.address}) {
		t.Errorf("got %v, want a and c", linked)
	}
}

func TestRehearseLeavesNoTrace(t *testing.T) {
	r := newHost(t)
	const look = "nft list ruleset; ip -4 -brief address; cat /proc/sys/net/ipv4/ip_forward"
	r.shell(r.host, "echo 0 >/proc/sys/net/ipv4/ip_forward")
	before := r.shell(r.host, look)
	r.must(Rehearse())
	if after := r.shell(r.host, look); after != before {
		t.Errorf("got:\n%swant:\n%s", after, before)
	}
}
