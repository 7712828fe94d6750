//go:build e2e

package podnet

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/host/netns"
	"podagent/internal/testkit/isolate"
)

// No test may take the main thread into its namespace.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) { os.Exit(isolate.Run(m.Run)) }

const (
	tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP
	// Every machine answers on servedPort and otherPort.
	servedPort, otherPort = 8080, 9090
	// The kernel passes a packet on before the call that sent it returns, so silence is soon certain.
	patience, silence = 15 * time.Second, 50 * time.Millisecond

	refused, dropped = "refused", "dropped"
)

var (
	protocols       = []corev1.Protocol{tcp, udp}
	hostIP, lanIP   = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	loopback, anyIP = netip.MustParseAddr("127.0.0.1"), netip.Addr{}
)

// machine is a network namespace whose servers answer with its name and the client's address.
type machine struct {
	name      string
	address   netip.Addr
	namespace *os.File
}

func (m *machine) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), m.namespace.Fd()) }

func (m *machine) sandbox() Sandbox {
	return Sandbox{ID: m.name, Namespace: m.path(), Address: m.address}
}

func (m *machine) served() netip.AddrPort { return at(m.address, servedPort) }

// sees is the machine's answer to a client.
func (m *machine) sees(client netip.Addr) string { return m.name + " " + client.String() }

func at(address netip.Addr, port uint16) netip.AddrPort { return netip.AddrPortFrom(address, port) }

func only(address netip.Addr) []AddressRange { return []AddressRange{{address, address}} }

// rig is a host of the test's own, with three pods and a machine on its LAN that routes everything to it.
type rig struct {
	testing.TB
	kernel             *Kernel
	subnet             Subnet
	clusterIP          netip.Addr
	host, lan, a, b, c *machine
	pods               []Pod
}

// newHost moves the test's goroutine to a host with no pod network yet.
func newHost(t testing.TB) *rig {
	r := &rig{TB: t}
	// A benchmark stays in the namespace that isolate has made: a locked thread makes each netlink call far slower.
	test, isTest := t.(*testing.T)
	if isTest {
		test.Parallel()
		runtime.LockOSThread()
		r.must(unix.Unshare(unix.CLONE_NEWNET))
	}
	namespace, err := os.Open("/proc/thread-self/ns/net")
	r.must(err)
	t.Cleanup(func() { _ = namespace.Close() })
	r.host, r.lan = &machine{"host", hostIP, namespace}, r.newMachine("lan", lanIP)
	r.ip(r.host, "link set lo up", "link add uplink mtu 1400 type veth peer eth0 mtu 1400 netns "+r.lan.path(),
		"address add 192.0.2.1/24 dev uplink", "link set uplink up", "route replace default via 192.0.2.2")
	r.ip(r.lan, "address add 192.0.2.2/24 dev eth0", "link set eth0 up", "route add default via 192.0.2.1")
	r.serve(r.host, r.host.served())
	if !isTest {
		t.Cleanup(func() {
			r.must(r.kernel.Close())
			r.ip(r.host, "link del uplink", "route flush type blackhole")
		})
	}
	return r
}

func newRig(t testing.TB) *rig {
	r := newHost(t)
	r.kernel = r.newKernel("/agent")
	r.subnet = r.open(r.kernel, Preference{}).Subnet
	r.clusterIP = r.subnet.Services().First
	r.a, r.b, r.c = r.newPod("a"), r.newPod("b"), r.newPod("c")
	r.serve(r.host, at(r.subnet.Gateway(), DNSPort))
	r.program()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) newKernel(rootDir string) *Kernel {
	kernel := NewKernel(rootDir)
	r.Cleanup(kernel.table.hangUp)
	r.Cleanup(kernel.firewall.hangUp)
	r.Cleanup(kernel.tracker.hangUp)
	return kernel
}

func (r *rig) open(kernel *Kernel, preference Preference) Opened {
	r.Helper()
	opened, err := kernel.Open(preference)
	r.must(err)
	return opened
}

func (r *rig) newMachine(name string, address netip.Addr) *machine {
	m := &machine{name: name, address: address}
	r.must(netns.DoInNew(func() (err error) {
		m.namespace, err = os.Open("/proc/thread-self/ns/net")
		return err
	}))
	r.Cleanup(func() { _ = m.namespace.Close() })
	r.serve(m, at(netip.IPv4Unspecified(), servedPort))
	r.serve(m, at(netip.IPv4Unspecified(), otherPort))
	return m
}

func (r *rig) newPod(name string) *machine {
	pod := r.newMachine(name, r.subnet.at(firstPod+uint32(len(r.pods))))
	r.connect(pod.sandbox())
	return pod
}

func (r *rig) connect(sandbox Sandbox) {
	r.Helper()
	link, err := r.kernel.Connect(sandbox)
	r.must(err)
	r.pods = append(r.pods, Pod{sandbox.Address, link, !sandbox.Foreign})
}

// rules adds the pods, the cluster IP and the DNS server to routes.
func (r *rig) rules(routes ...[]Route) Rules {
	dns := routesTo(r.subnet.DNS(), 53, at(r.subnet.Gateway(), DNSPort))
	return Rules{Pods: slices.Clone(r.pods), ClusterIPs: []netip.Addr{r.subnet.DNS(), r.clusterIP}, Routes: append(slices.Concat(routes...), dns...)}
}

func (r *rig) program(routes ...[]Route) {
	r.Helper()
	r.must(r.kernel.Program(r.rules(routes...)))
}

// routesTo returns one for each protocol.
func routesTo(address netip.Addr, port uint16, endpoints ...netip.AddrPort) (routes []Route) {
	for _, protocol := range protocols {
		routes = append(routes, Route{Front: Front{address, protocol, port}, Endpoints: endpoints, Group: fmt.Sprint("default/web/", protocol)})
	}
	return routes
}

func (r *rig) service() netip.AddrPort { return at(r.clusterIP, 80) }

// serviceOf leads both the cluster IP and a published port to the pods.
func (r *rig) serviceOf(pods ...*machine) []Route {
	var endpoints []netip.AddrPort
	for _, pod := range pods {
		endpoints = append(endpoints, pod.served())
	}
	return append(routesTo(r.clusterIP, 80, endpoints...), routesTo(anyIP, 80, endpoints...)...)
}

func (r *rig) shell(on *machine, script string) string {
	r.Helper()
	var output []byte
	if err := netns.Do(on.namespace, func() (err error) {
		output, err = exec.Command("sh", "-ec", script).CombinedOutput()
		return err
	}); err != nil {
		r.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

func (r *rig) ip(on *machine, commands ...string) string {
	r.Helper()
	return r.shell(on, "ip -batch - <<END\n"+strings.Join(commands, "\n")+"\nEND")
}

// serve answers each datagram, and each byte of a connection.
func (r *rig) serve(m *machine, address netip.AddrPort) {
	r.Helper()
	var listener net.Listener
	var socket *net.UDPConn
	r.must(netns.Do(m.namespace, func() (err error) {
		if listener, err = net.Listen("tcp4", address.String()); err == nil {
			socket, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(address))
		}
		return err
	}))
	r.Cleanup(func() { _, _ = listener.Close(), socket.Close() })
	go func() {
		for {
			_, client, err := socket.ReadFromUDPAddrPort(make([]byte, 1))
			if err != nil {
				return
			}
			_, _ = socket.WriteToUDPAddrPort([]byte(m.sees(client.Addr())+"\n"), client)
		}
	}()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for {
					if _, err := conn.Read(make([]byte, 1)); err != nil {
						return
					}
					_, _ = io.WriteString(conn, m.sees(addrOf(conn.RemoteAddr().(*net.TCPAddr).IP))+"\n")
				}
			}()
		}
	}()
}

// client is a machine sending from one of its addresses.
type client struct {
	*machine
	source netip.Addr
}

func (m *machine) as(source netip.Addr) client { return client{m, source} }

type dialer interface {
	fmt.Stringer
	dial(protocol corev1.Protocol, to netip.AddrPort, limit time.Duration) (net.Conn, error)
}

func (m *machine) String() string { return m.name }

func (m *machine) dial(protocol corev1.Protocol, to netip.AddrPort, limit time.Duration) (net.Conn, error) {
	return m.as(netip.IPv4Unspecified()).dial(protocol, to, limit)
}

func (c client) dial(protocol corev1.Protocol, to netip.AddrPort, limit time.Duration) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: limit, LocalAddr: net.TCPAddrFromAddrPort(at(c.source, 0))}
	if protocol == udp {
		dialer.LocalAddr = net.UDPAddrFromAddrPort(at(c.source, 0))
	}
	err = netns.Do(c.namespace, func() (err error) {
		conn, err = dialer.Dial(strings.ToLower(string(protocol))+"4", to.String())
		return err
	})
	return conn, err
}

func (r *rig) hold(from dialer, protocol corev1.Protocol, to netip.AddrPort) net.Conn {
	r.Helper()
	conn, err := from.dial(protocol, to, patience)
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}

func outcome(err error) string {
	var failure net.Error
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		return refused
	case errors.Is(err, unix.EPERM), errors.As(err, &failure) && failure.Timeout():
		return dropped
	}
	return err.Error()
}

func exchange(conn net.Conn, limit time.Duration) string {
	if _, err := conn.Write([]byte("?")); err != nil {
		return outcome(err)
	}
	_ = conn.SetReadDeadline(time.Now().Add(limit))
	answer, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return outcome(err)
	}
	return strings.TrimSpace(answer)
}

func ask(from dialer, protocol corev1.Protocol, to netip.AddrPort, limit time.Duration) string {
	conn, err := from.dial(protocol, to, limit)
	if err != nil {
		return outcome(err)
	}
	defer conn.Close()
	return exchange(conn, limit)
}

// want tries both protocols, unless some are given.
func (r *rig) want(from dialer, to netip.AddrPort, want string, some ...corev1.Protocol) {
	r.Helper()
	limit := patience
	if want == dropped {
		limit = silence
	}
	if some == nil {
		some = protocols
	}
	for _, protocol := range some {
		if got := ask(from, protocol, to, limit); got != want {
			r.Errorf("%s to %s over %s: got %q, want %q", from, to, protocol, got, want)
		}
	}
}

func (r *rig) wantOn(conn net.Conn, want string) {
	r.Helper()
	if got := exchange(conn, patience); got != want {
		r.Errorf("the open connection to %s: got %q, want %q", conn.RemoteAddr(), got, want)
	}
}

// wantSpread takes a letter for each share of a pod.
func (r *rig) wantSpread(from dialer, to netip.AddrPort, pods string) {
	r.Helper()
	got, want := map[string]int{}, map[string]int{}
	for _, name := range strings.Repeat(pods, 4) {
		answer, _, _ := strings.Cut(ask(from, tcp, to, patience), " ")
		got[answer]++
		want[string(name)]++
	}
	if !maps.Equal(got, want) {
		r.Errorf("%s to %s spread as %v, want %v", from, to, got, want)
	}
}

func (r *rig) wantPing(from *machine, to netip.Addr) {
	r.Helper()
	r.must(netns.Do(from.namespace, func() error {
		conn, err := net.ListenPacket("ip4:icmp", "0.0.0.0")
		if err != nil {
			return err
		}
		defer conn.Close()
		const echo, reply = 8, 0
		_ = conn.SetDeadline(time.Now().Add(patience))
		_, err = conn.WriteTo([]byte{echo, 0, 0xf7, 0xfe, 0, 1, 0, 0}, &net.IPAddr{IP: to.AsSlice()})
		for packet := make([]byte, 100); err == nil; {
			var sender net.Addr
			if _, sender, err = conn.ReadFrom(packet); err == nil && packet[0] == reply && sender.String() == to.String() {
				return nil
			}
		}
		return fmt.Errorf("%s pings %s: %w", from, to, err)
	}))
}

// wantWorking needs the rules of serviceOf(r.a).
func (r *rig) wantWorking() {
	r.Helper()
	gateway := r.subnet.Gateway()
	r.want(r.b, r.a.served(), r.a.sees(r.b.address))
	r.want(r.b, r.service(), r.a.sees(r.b.address))
	r.want(r.a, r.service(), r.a.sees(gateway))
	r.want(r.host, r.service(), r.a.sees(gateway))
	r.want(r.host, r.a.served(), r.a.sees(gateway))
	r.want(r.host, at(loopback, 80), r.a.sees(gateway))
	r.want(r.lan, at(hostIP, 80), r.a.sees(lanIP))
	r.want(r.b, at(r.subnet.DNS(), 53), r.host.sees(r.b.address))
	r.want(r.b, r.lan.served(), r.lan.sees(hostIP))
	r.want(r.b, at(r.clusterIP, 81), refused, tcp)
}

// wantMended takes a part of each thing that Mend should name.
func (r *rig) wantMended(parts ...string) {
	r.Helper()
	restored, lost, err := r.kernel.Mend()
	if err != nil || lost != nil || !slices.EqualFunc(restored, parts, strings.Contains) {
		r.Errorf("Mend gave %q, %v, %v; want %q", restored, lost, err, parts)
	}
}

func (r *rig) generation() uint32 {
	r.Helper()
	generation, err := r.kernel.table.currentGeneration()
	r.must(err)
	return generation
}
