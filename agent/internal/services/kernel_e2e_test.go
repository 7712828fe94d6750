//go:build e2e

package services

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
	"podagent/internal/testkit"
)

// bench is a gateway and three pods, a, b and c, on a network of their own.
type bench struct {
	*testing.T
	// label marks what the test must remove.
	label, network string
	clusterIP      netip.Addr
	hostPort       int
	gateway        container.SandboxStatus
	pods           map[rune]container.SandboxStatus
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func newBench(t *testing.T) *bench {
	owner := t.TempDir()
	testkit.CleanUpOwner(t, owner)
	b := &bench{T: t, label: "--label=podagent.owner=" + owner, hostPort: testkit.FreePort(t), pods: map[rune]container.SandboxStatus{}}
	b.network = testkit.Docker(t, "network", "create", b.label, "podagent-test-"+rand.Text())
	subnet := testkit.Docker(t, "network", "inspect", "--format={{(index .IPAM.Config 0).Subnet}}", b.network)
	book := addressBook{Subnet: netip.MustParsePrefix(subnet), Addresses: map[key]netip.Addr{}}
	book.assign("default/web", nil)
	b.clusterIP = book.Addresses["default/web"]
	b.runGateway()
	return b
}

// run starts the demo program in a container with a network namespace of its own.
func (b *bench) run(words string, options ...string) (status container.SandboxStatus) {
	id := testkit.Docker(b, slices.Concat([]string{"run", "--detach", b.label, "--network=" + b.network}, options, []string{testkit.Image(b)}, strings.Fields(words))...)
	status.ID = container.ID(id)
	_, err := fmt.Sscan(testkit.Docker(b, "inspect", "--format={{.State.Pid}} {{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", id), &status.PID, &status.IP)
	b.must(err)
	return status
}

func (b *bench) runGateway() {
	options := []string{"--publish=" + b.published() + ":80"}
	for _, sysctl := range podspec.Gateway(&corev1.Service{}, nil).Spec.SecurityContext.Sysctls {
		options = append(options, "--sysctl="+sysctl.Name+"="+sysctl.Value)
	}
	b.gateway = b.run("sleep", options...)
}

func (b *bench) runPod(name rune) {
	b.pods[name] = b.run("spawn udp-echo :5353 -- serve", "--hostname="+string(name))
	testkit.Eventually(b, "the pod serves", func() bool { _, err := get(b.pods[name].IP + ":8080"); return err == nil })
}

func (b *bench) rules(pods string) Rules {
	tcp, udp := Route{Protocol: corev1.ProtocolTCP, Port: 80}, Route{Protocol: corev1.ProtocolUDP, Port: 53}
	for _, name := range pods {
		tcp.Endpoints = append(tcp.Endpoints, netip.AddrPortFrom(addressOf(b.pods[name].IP), 8080))
		udp.Endpoints = append(udp.Endpoints, netip.AddrPortFrom(addressOf(b.pods[name].IP), 5353))
	}
	return Rules{ClusterIP: b.clusterIP, Routes: []Route{tcp, udp}}
}

func (b *bench) program(pods string) {
	b.Helper()
	b.must(kernel{}.Program(b.gateway, b.rules(pods)))
}

// get returns the name of the pod that answers a new connection.
func get(address string) (string, error) {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return strings.TrimSpace(strings.TrimPrefix(string(body), "Hello from ")), err
}

func (b *bench) wantSpread(address, pods string) {
	b.Helper()
	got, want := map[string]int{}, map[string]int{}
	for _, name := range strings.Repeat(pods, 4) {
		answer, err := get(address)
		b.must(err)
		got[answer]++
		want[string(name)]++
	}
	if !maps.Equal(got, want) {
		b.Errorf("%s spread as %v, want %v", address, got, want)
	}
}

func TestKernel(t *testing.T) {
	b := newBench(t)
	if os.Geteuid() != 0 {
		if err := (kernel{}).Program(b.gateway, b.rules("")); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), "as root") {
			t.Errorf("got %v, want a refusal with its remedy", err)
		}
		return
	}
	for _, name := range "abc" {
		b.runPod(name)
	}
	for _, test := range []struct {
		name string
		run  func(*bench)
	}{
		{"spread", testSpread}, {"no endpoints", testNoEndpoints}, {"hairpin", testHairpin}, {"UDP", testUDP},
		{"affinity", testAffinity}, {"affinity ends", testAffinityEnds},
		{"connections", testConnections}, {"changes under load", testChangesUnderLoad}, {"many endpoints", testManyEndpoints},
		{"another's process", testAnothersProcess}, {"new address", testNewAddress}, {"new gateway", testNewGateway},
		{"the host is untouched", testHostUntouched},
	} {
		t.Run(test.name, func(t *testing.T) {
			outer := b.T
			defer func() { b.T = outer }()
			b.T = t
			test.run(b)
		})
	}
}

func (b *bench) published() string { return fmt.Sprint("127.0.0.1:", b.hostPort) }

func testSpread(b *bench) {
	b.program("abc")
	b.wantSpread(b.clusterIP.String(), "abc")
	b.wantSpread(b.published(), "abc")
}

func testNoEndpoints(b *bench) {
	b.program("")
	if _, err := get(b.clusterIP.String()); !errors.Is(err, unix.ECONNREFUSED) {
		b.Errorf("got %v, want a refusal", err)
	}
}

func testHairpin(b *bench) {
	b.program("a")
	for _, client := range "ab" {
		output := testkit.Docker(b, "exec", string(b.pods[client].ID), "/demo", "get", "http://"+b.clusterIP.String())
		if output != "Hello from a" {
			b.Errorf("%c got %q", client, output)
		}
	}
}

func testUDP(b *bench) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(b.clusterIP, 53)))
	b.must(err)
	defer conn.Close()
	for _, step := range []struct{ pods, want string }{{"", ""}, {"a", "a"}, {"ba", "a"}, {"b", "b"}} {
		b.program(step.pods)
		b.must(conn.SetDeadline(time.Now().Add(5 * time.Second)))
		_, err := conn.Write([]byte("?"))
		b.must(err)
		answer := make([]byte, 1)
		n, err := conn.Read(answer)
		if string(answer[:n]) != step.want || step.want == "" && !errors.Is(err, unix.ECONNREFUSED) {
			b.Errorf("with %q: got %q, %v; want %q", step.pods, answer[:n], err, step.want)
		}
	}
}

func (b *bench) programWithAffinity(pods string, affinity time.Duration) {
	b.Helper()
	rules := b.rules(pods)
	rules.Affinity = affinity
	b.must(kernel{}.Program(b.gateway, rules))
}

func (b *bench) answer() string {
	b.Helper()
	answer, err := get(b.clusterIP.String())
	b.must(err)
	return answer
}

func testAffinity(b *bench) {
	b.programWithAffinity("ab", time.Hour)
	b.wantSpread(b.clusterIP.String(), "aa")
	if got := testkit.Docker(b, "exec", string(b.pods['c'].ID), "/demo", "get", "http://"+b.clusterIP.String()); got != "Hello from b" {
		b.Errorf("a second client got %q", got)
	}
	// A new client would get the first of each list.
	for _, step := range []struct{ pods, want string }{{"cba", "a"}, {"cb", "c"}, {"abc", "c"}} {
		b.programWithAffinity(step.pods, time.Hour)
		b.wantSpread(b.clusterIP.String(), step.want+step.want)
	}
	// A set for each of many ports comes, and goes again.
	many := b.rules("a")
	many.Affinity = time.Hour
	for port := range uint16(1000) {
		many.Routes = append(many.Routes, Route{Protocol: corev1.ProtocolTCP, Port: 1000 + port, Endpoints: many.Routes[0].Endpoints})
	}
	b.must(kernel{}.Program(b.gateway, many))
	b.program("abc")
	b.wantSpread(b.clusterIP.String(), "abc")
}

func testAffinityEnds(b *bench) {
	b.programWithAffinity("ab", time.Second)
	first := b.answer()
	testkit.Eventually(b, "the kernel forgets the client", func() bool {
		var clients []nftables.SetElement
		b.must(inGateway(b.gateway, func(*net.Interface) (err error) {
			route := b.rules(first).Routes[0]
			table := &nftables.Table{Family: nftables.TableFamilyIPv4, Name: tableName}
			clients, err = new(nftables.Conn).GetSetElements(&nftables.Set{Table: table, Name: clientsOf(route, route.Endpoints[0]), KeyType: nftables.TypeIPAddr})
			return err
		}))
		return len(clients) == 0
	})
	if next := b.answer(); next == first {
		b.Errorf("the client is still with %s", first)
	}
}

func testConnections(b *bench) {
	b.program("c")
	conn, err := net.Dial("tcp", b.clusterIP.String()+":80")
	b.must(err)
	defer conn.Close()
	b.program("a")
	isOpen := func() bool {
		open, err := kernel{}.Connections(b.gateway)
		b.must(err)
		return slices.Contains(open, netip.AddrPortFrom(addressOf(b.pods['c'].IP), 8080))
	}
	if !isOpen() {
		b.Error("the open connection is not listed")
	}
	_, err = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	b.must(err)
	if answer, err := io.ReadAll(conn); err != nil || !strings.HasSuffix(string(answer), "from c\n") {
		b.Errorf("the old connection got %q, %v", answer, err)
	}
	b.must(conn.Close())
	testkit.Eventually(b, "the connection is no longer listed", func() bool { return !isOpen() })
}

func testChangesUnderLoad(b *bench) {
	const mostRequests = 5000
	b.program("a")
	var done atomic.Bool
	var requests atomic.Int32
	var clients sync.WaitGroup
	defer clients.Wait()
	defer done.Store(true)
	for _, address := range []string{b.clusterIP.String(), b.published()} {
		clients.Go(func() {
			for !done.Load() && requests.Add(1) < mostRequests {
				if _, err := get(address); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	changes := 0
	for ; !b.Failed() && requests.Load() < mostRequests && (changes < 40 || requests.Load() < 500); changes++ {
		b.program([]string{"ab", "c", "abc", "b"}[changes%4])
	}
	b.Logf("%d requests during %d changes", requests.Load(), changes)
}

func testManyEndpoints(b *bench) {
	b.program(strings.Repeat("abc", 300))
	b.wantSpread(b.clusterIP.String(), "abc")
}

func testAnothersProcess(b *bench) {
	stale := b.gateway
	stale.PID = b.pods['a'].PID
	if _, err := (kernel{}).Connections(stale); !errors.Is(err, errNotHere) {
		b.Errorf("got %v, want %v", err, errNotHere)
	}
}

func testNewAddress(b *bench) {
	for _, address := range []netip.Addr{b.clusterIP.Prev(), {}, b.clusterIP} {
		rules := b.rules("ab")
		rules.ClusterIP = address
		b.must(kernel{}.Program(b.gateway, rules))
		b.wantSpread(b.published(), "ab")
		var want []netip.Prefix
		if address.IsValid() {
			b.wantSpread(address.String(), "ab")
			want = append(want, netip.PrefixFrom(address, 32))
		}
		b.must(inGateway(b.gateway, func(link *net.Interface) error {
			held, err := addressesOf(link)
			if held = slices.DeleteFunc(held, func(p netip.Prefix) bool { return !p.IsSingleIP() }); !slices.Equal(held, want) {
				b.Errorf("the gateway holds %v, want %v", held, want)
			}
			return err
		}))
	}
}

func testNewGateway(b *bench) {
	b.program("ab")
	b.wantSpread(b.clusterIP.String(), "ab")
	old := b.gateway
	testkit.Docker(b, "rm", "--force", string(old.ID))
	// This takes the old gateway's own address, and with it its hardware address.
	b.run("sleep")
	b.runGateway()
	b.program("ab")
	b.wantSpread(b.clusterIP.String(), "ab")
	b.wantSpread(b.published(), "ab")
	if err := (kernel{}).Program(old, b.rules("a")); !errors.Is(err, errNotHere) {
		b.Errorf("the old gateway gave %v, want %v", err, errNotHere)
	}
}

// generation counts the changes to all nftables rules in the caller's network.
func (b *bench) generation() string {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	b.must(err)
	defer conn.Close()
	messages, err := askConntrack(conn, unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_GETGEN, 0, netlink.NewAttributeEncoder())
	b.must(err)
	id := attribute(messages[0].Data[len(netfilterHeader()):], unix.NFTA_GEN_ID)
	if id == nil {
		b.Fatal("the kernel gave no generation")
	}
	return string(id)
}

func testHostUntouched(b *bench) {
	// One try may not do, as Docker changes its own rules meanwhile.
	testkit.Eventually(b, "programming leaves the host's rules as they were", func() bool {
		before := b.generation()
		b.program("a")
		b.program("bc")
		return b.generation() == before
	})
	hasTable := func() (bool, error) {
		tables, err := new(nftables.Conn).ListTables()
		return slices.ContainsFunc(tables, func(table *nftables.Table) bool { return table.Name == tableName }), err
	}
	b.must(inGateway(b.gateway, func(*net.Interface) error {
		found, err := hasTable()
		if !found {
			b.Error("the gateway lacks the table")
		}
		return err
	}))
	if found, err := hasTable(); found || err != nil {
		b.Errorf("the host has the table: %v, %v", found, err)
	}
	if link, err := interfaceWith(b.clusterIP); err == nil {
		b.Errorf("the host's %s has the cluster IP", link.Name)
	}
}
