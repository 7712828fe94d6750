package network_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"podagent/agent/internal/network"
	"podagent/agent/internal/network/fakenet"
	"podagent/agent/internal/reason"
	"podagent/internal/host/statefile"
)

func (r *rig) address(name string) string { return r.status(name).ClusterIP }

func TestAddressesAreDistinctAndAtTheTop(t *testing.T) {
	inRig(t, func(r *rig) {
		var names []string
		for i := range 100 {
			names = append(names, fmt.Sprint("s", i))
		}
		r.show(several(names...))
		given := map[string]bool{"10.0.255.255": true}
		for _, name := range names {
			address := r.address(name)
			if given[address] || netip.MustParseAddr(address).Less(netip.MustParseAddr("10.0.251.255")) {
				r.Errorf("%s got %s", name, address)
			}
			given[address] = true
		}
	})
}

func TestAddressIsStable(t *testing.T) {
	inRig(t, func(r *rig) {
		r.show(several("web"))
		first := r.address("web")
		r.show(several())
		expect(r, "the name of a deleted Service", r.resolve("default", "web"), "")
		r.show(several("a", "web"))
		expect(r, "declared again", r.address("web"), first)

		// This moves it off the address that its name alone would give.
		r.show(one(service("web"), pod(first, inherited)))
		moved := r.address("web")
		if moved == first || moved == "" {
			r.Errorf("it has %q beside a pod at %s", moved, first)
		}
		expect(r, "events", r.warnings(), "web AddressTaken 1")
		r.restart(several("web"))
		expect(r, "after a restart", r.address("web"), moved)
	})
}

func TestAddressAvoidsSandboxes(t *testing.T) {
	inRig(t, func(r *rig) {
		web, stray := balanced("web"), pod("10.0.0.14", unready)
		r.restartWith("10.0.0.0/28", "", one(web, stray, pod("10.0.0.12")))
		expect(r, "the one free address", r.address("web"), "10.0.0.13")
		expect(r, "events", r.warnings(), "")

		r.show(one(web, stray, pod("10.0.0.12"), pod("10.0.0.13")))
		r.expectReason("web", reason.NoAddress, "no free address")
		expect(r, "its published ports still lead to", strings.Join(r.net.Leads("", 30080), " "), "10.0.0.12:8080 10.0.0.13:8080")
	})
}

func TestExhaustion(t *testing.T) {
	inRig(t, func(r *rig) {
		r.restartWith("10.0.0.0/28", "", several("a", "b", "c", "d"))
		r.expectReason("c", "", "")
		r.expectReason("d", reason.NoAddress, "10.0.0.0/28")
		expect(r, "its name", r.resolve("default", "d"), "")
		freed := r.address("a")
		r.show(several("b", "c", "d"))
		r.expectReason("d", "", "")
		expect(r, "its address", r.address("d"), freed)
	})
}

func TestSubnetIsAskedForAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		r.restartWith("10.7.0.0/24", `"default/web":"10.7.0.200"`, several("web"))
		expect(r, "with the subnet free", r.address("web"), "10.7.0.200")
		expect(r, "events", r.warnings(), "")

		r.stop()
		r.net.Reboot()
		r.net.Taken = []netip.Prefix{netip.MustParsePrefix("10.7.0.0/16")}
		r.restart(several("web"))
		r.expectReason("web", "", "")
		expect(r, "with the subnet taken, "+r.address("web")+" is in the new one", strings.HasPrefix(r.address("web"), "10.244."), true)
		expect(r, "events", r.warnings(), "node ServicesMoved 1")
	})
}

func TestBadFiles(t *testing.T) {
	inRig(t, func(r *rig) {
		r.restartWith("10.0.0.0/16", `"default/a":"10.0.255.9","default/b":"10.0.255.9","default/c":"10.0.0.1","default/d":""`, several("a", "b", "c", "d"))
		given := map[string]bool{}
		for _, s := range r.Statuses() {
			given[s.ClusterIP] = strings.HasPrefix(s.ClusterIP, "10.0.25")
			expect(r, s.Name+" at "+s.ClusterIP+" is in the range", given[s.ClusterIP], true)
		}
		expect(r, "different addresses", len(given), 4)

		r.restartWith("rubbish", "", several("a"))
		r.expectReason("a", "", "")
		expect(r, "events", r.warnings(), "node StateDamaged 1")

		r.must(os.WriteFile(r.file(), []byte(`{"version":2}`), 0o600))
		if _, err := network.New(r.config()); !errors.Is(err, statefile.ErrNewer) {
			r.Errorf("a newer file gave %v", err)
		}
	})
}

func TestServicesWorkWhileTheFileCannotBeWritten(t *testing.T) {
	inRig(t, func(r *rig) {
		r.must(os.MkdirAll(r.file()+".new/obstacle", 0o700))
		r.show(several("web"))
		r.pass(time.Minute)
		r.expectReason("web", "", "")
		expect(r, "events", r.warnings(), "node StateNotSaved 1")

		r.must(os.RemoveAll(r.file() + ".new"))
		r.pass(30 * time.Second)
		stored, err := os.ReadFile(r.file())
		r.must(err)
		expect(r, "stored later", strings.Contains(string(stored), r.address("web")), true)
	})
}

func TestAwait(t *testing.T) {
	inRig(t, func(r *rig) {
		r.net.Fail(fakenet.Open, errors.New("no room"))
		r.world.Store(new(several("web")))
		r.must(r.Await(r.Context()))
		r.expectReason("web", reason.NoAddress, "no room")
		r.net.Intercept(nil)
		r.pass(time.Second)
		r.expectReason("web", "", "")

		r.world.Store(new(several("web", "db")))
		r.must(r.Await(r.Context()))
		expect(r, "the new name is known", r.resolve("default", "db") != "", true)

		r.net.Before(fakenet.Program, func() error { time.Sleep(time.Minute); return nil })
		r.world.Store(new(several("web")))
		began := time.Now()
		expect(r, "it fails on a kernel that hangs", r.Await(r.Context()) != nil, true)
		expect(r, "after", time.Since(began), 10*time.Second)
	})
}

func TestPodCIDRTakesForceWithTheNextNetwork(t *testing.T) {
	inRig(t, func(r *rig) {
		r.show(several("web"))
		first := r.address("web")
		r.podCIDR = netip.MustParsePrefix("10.9.0.0/24")
		r.restart(several("web"))
		expect(r, "while the network lasts", r.address("web"), first)
		expect(r, "events", r.warnings(), "node SubnetKept 1")

		r.stop()
		r.net.Reboot()
		r.restart(several("web"))
		expect(r, "after a reboot, "+r.address("web")+" has moved", strings.HasPrefix(r.address("web"), "10.9.0."), true)
	})
}
