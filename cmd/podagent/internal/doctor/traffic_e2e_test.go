//go:build e2e

package doctor

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"podagent/internal/host/netns"
	"podagent/internal/testkit/isolate"
)

// No test may take the main thread into its namespace.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) { os.Exit(isolate.Run(m.Run)) }

var (
	patient = Traffic{Patience: 20 * time.Second}
	// hasty is for connections that get no answer.
	hasty = Traffic{Patience: time.Second}
)

// newHost moves the test's goroutine to a network namespace of its own, and runs script there.
func newHost(t *testing.T, script string) {
	t.Helper()
	t.Parallel()
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		t.Fatal(err)
	}
	shell(t, "ip link set lo up; "+script)
}

func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

func hostState(t *testing.T) string {
	t.Helper()
	return shell(t, `nft -s list ruleset 2>/dev/null; iptables-legacy-save | grep '^-' || true; ip -4 address; ip -brief link; ip -4 route show table all
		cd /proc/sys/net/ipv4; grep . ip_forward conf/*/*`)
}

// check also wants the host left as it was.
func check(ctx context.Context, t *testing.T, traffic Traffic) []Finding {
	t.Helper()
	before := hostState(t)
	findings := traffic.Check(ctx)
	if after := hostState(t); after != before {
		t.Errorf("the host has:\n%s\nand had:\n%s", after, before)
	}
	return findings
}

func wantOne(t *testing.T, findings []Finding, verdict Verdict, part string) {
	t.Helper()
	if len(findings) != 1 {
		t.Fatalf("got %+v, want one finding", findings)
	}
	expect(t, findings[0], verdict, part)
}

func TestTrafficPasses(t *testing.T) {
	const drops = "iptables -P FORWARD DROP; iptables -P INPUT DROP"
	for name, script := range map[string]string{
		"forwarding":            "echo 1 >/proc/sys/net/ipv4/ip_forward",
		"forwarding for a link": "cd /proc/sys/net/ipv4; echo 0 >ip_forward; echo 1 >conf/lo/forwarding; echo 0 >conf/all/accept_redirects",
		"the subnet taken":      "ip route add 10.0.0.0/8 dev lo",
		"iptables-nft":          strings.ReplaceAll(drops, "iptables", "iptables-nft"),
		"iptables-legacy":       strings.ReplaceAll(drops, "iptables", "iptables-legacy"),
	} {
		t.Run(name, func(t *testing.T) {
			newHost(t, script)
			wantOne(t, check(t.Context(), t, patient), OK, "published port")
		})
	}
}

func TestTrafficNamesWhatCutsIt(t *testing.T) {
	chain := func(hook, content string) string {
		return "nft 'add table inet wall; add chain inet wall guard { type filter hook " + hook + " priority 0; " + content + "; }'"
	}
	const forwarded = "no connection from pod to pod, pod to cluster IP"
	for name, c := range map[string]struct {
		script, want string
		// pastes says that the fix is a command.
		pastes bool
	}{
		"a policy":    {chain("forward", "policy drop"), forwarded + ": the policy of the firewall's chain `inet wall guard`", true},
		"a rejection": {chain("input", "udp dport 653 reject"), "from pod to DNS: the firewall's rule with handle 2 in `nft -a list chain inet wall guard`", true},
		"the host's":  {chain("output", "tcp dport 8080 drop"), "from host to published port: the firewall's rule with handle 2", false},
		"DOCKER-USER": {"for change in '-N DOCKER-USER' '-A FORWARD -j DOCKER-USER' '-A DOCKER-USER -j DROP'; do iptables-nft $change; done", "ip filter DOCKER-USER", false},
		"no replies":  {chain("input", "policy drop"), "host to published port: the policy of the firewall's chain `inet wall guard`", true},
		"legacy":      {"iptables-legacy -t mangle -P FORWARD DROP", "no answer came; iptables-legacy is in use", false},
		"a VPN": {
			"ip link add vpn type bridge; ip link set vpn up; ip route add default dev vpn table 7; ip rule add not iif lo lookup 7",
			"a routing rule", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			newHost(t, c.script)
			findings := check(t.Context(), t, hasty)
			// On a busy machine, a connection that works may miss its time too.
			i := slices.IndexFunc(findings, func(f Finding) bool { return strings.Contains(f.Text, c.want) })
			if i < 0 || findings[i].Verdict != Failure {
				t.Fatalf("got %+v, want a failure with %q", findings, c.want)
			}
			command := regexp.MustCompile("run `(.*)`").FindStringSubmatch(findings[i].Fix)
			if (command != nil) != c.pastes {
				t.Fatalf("the fix is %q", findings[i].Fix)
			}
			if c.pastes {
				shell(t, command[1])
				wantOne(t, check(t.Context(), t, patient), OK, "")
			}
		})
	}
}

func TestTrafficCleansUpWhenInterrupted(t *testing.T) {
	newHost(t, "nft 'add table inet wall; add chain inet wall guard { type filter hook forward priority 0; policy drop; }'")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantOne(t, check(ctx, t, Traffic{Patience: time.Hour}), Failure, "interrupted")
}

func TestTrafficRemovesWhatAKilledRunLeft(t *testing.T) {
	newHost(t, "echo 1 >/proc/sys/net/ipv4/ip_forward")
	before := hostState(t)
	var killed scratchNetwork
	if err := killed.open(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	left, err := startTrace(killed.subnet.Prefix)
	if err != nil {
		t.Fatal(err)
	}
	// A process's end closes its files, and leaves out the steps that change the host.
	killed.undo = append(killed.undo[:1], killed.undo[3:]...)
	_, _ = killed.close(), unix.Close(left.socket)
	wantOne(t, patient.Check(t.Context()), OK, "")
	if after := hostState(t); after != before {
		t.Errorf("the host has:\n%s\nand had:\n%s", after, before)
	}
}

func TestTrafficOfSeveralDoctors(t *testing.T) {
	newHost(t, "echo 0 >/proc/sys/net/ipv4/ip_forward")
	host, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	other := make(chan []Finding)
	go func() {
		var findings []Finding
		_ = netns.Do(host, func() error { findings = patient.Check(t.Context()); return nil })
		other <- findings
	}()
	own := patient.Check(t.Context())
	wantOne(t, <-other, OK, "")
	wantOne(t, own, OK, "")
}
