package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/host/netns"
	"podagent/internal/podnet"
)

const (
	// scratchName is no root directory. It is always the same, so that a run removes what a killed one has left.
	scratchName  = "podagent-doctor"
	lockPatience = time.Minute
	podPort      = 8080
)

// scratchSubnet hides little, and is outside the agents' pools, so one that starts meanwhile finds its own free.
var scratchSubnet = netip.MustParsePrefix("10.215.255.240/28")

var (
	errBusy     = errors.New("another `podagent doctor` is sending its traffic")
	errDiverted = errors.New("a routing rule, such as a VPN's, leads the pods' traffic elsewhere")
)

// scratchNetwork is two namespaces that stand for pods, with a Service, a DNS port and a published port.
type scratchNetwork struct {
	subnet podnet.Subnet
	probes []probe
	// firewallErr says why iptables lacks the agent's rule.
	firewallErr error
	undo        []func() error
}

type scratchPod struct {
	podnet.Pod
	namespace *os.File
}

func (n *scratchNetwork) close() (err error) {
	for _, step := range slices.Backward(n.undo) {
		err = errors.Join(err, step())
	}
	return err
}

// open needs close even if it fails.
func (n *scratchNetwork) open(ctx context.Context, avoid []netip.Prefix) error {
	lock, err := awaitTurn(ctx)
	if err != nil {
		return err
	}
	kernel := podnet.NewKernel(scratchName)
	n.undo = append(n.undo, lock.Close, saveForwarding(), kernel.Close)
	if kernel.Exists() {
		if err := kernel.Close(); err != nil {
			return fmt.Errorf("cannot remove the network of an earlier test: %w", err)
		}
	}
	opened, err := kernel.Open(podnet.Preference{Stored: scratchSubnet, Avoid: avoid})
	if err != nil {
		return err
	}
	n.subnet = opened.Subnet
	client, err := n.addPod(kernel, n.subnet.Pods().First)
	if err != nil {
		return err
	}
	server, err := n.addPod(kernel, client.Address.Next())
	if err != nil {
		return err
	}
	rules, err := n.serve(client, server)
	if err != nil {
		return err
	}
	if err := kernel.Program(rules); err != nil {
		return err
	}
	_, _, n.firewallErr = kernel.Mend()
	return n.checkRoutes(client, server)
}

// awaitTurn takes an abstract socket as its lock, which is of one network namespace and ends with the process.
func awaitTurn(ctx context.Context) (net.Listener, error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for {
		lock, err := net.Listen("unix", "@"+scratchName)
		if !errors.Is(err, unix.EADDRINUSE) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, errBusy
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// saveForwarding returns what turns forwarding off again, if it is off. The kernel changes
// the other settings along with it. An agent that has started meanwhile turns it back on.
func saveForwarding() (restore func() error) {
	const ipv4 = "/proc/sys/net/ipv4/"
	paths, _ := filepath.Glob(ipv4 + "conf/*/forwarding")
	paths = append([]string{ipv4 + "ip_forward", ipv4 + "conf/all/accept_redirects"}, paths...)
	values := make([]string, len(paths))
	for i, path := range paths {
		value, _ := os.ReadFile(path)
		values[i] = string(value)
	}
	return func() (err error) {
		if strings.TrimSpace(values[0]) != "0" {
			return nil
		}
		for i, path := range paths {
			// A link may have gone.
			if now, gone := os.ReadFile(path); gone == nil && string(now) != values[i] {
				err = errors.Join(err, os.WriteFile(path, []byte(values[i]), 0))
			}
		}
		return err
	}
}

func (n *scratchNetwork) addPod(kernel *podnet.Kernel, address netip.Addr) (pod scratchPod, err error) {
	if err := netns.DoInNew(func() (err error) {
		pod.namespace, err = os.Open("/proc/thread-self/ns/net")
		return err
	}); err != nil {
		return pod, err
	}
	n.undo = append(n.undo, pod.namespace.Close)
	pod.Address = address
	pod.Link, err = kernel.Connect(podnet.Sandbox{ID: scratchName, Namespace: fmt.Sprintf("/proc/self/fd/%d", pod.namespace.Fd()), Address: address})
	return pod, err
}

// serve starts the servers and sets the probes. It returns the rules that join them.
func (n *scratchNetwork) serve(client, server scratchPod) (podnet.Rules, error) {
	const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP
	pod, dnsServer := netip.AddrPortFrom(server.Address, podPort), netip.AddrPortFrom(n.subnet.Gateway(), podnet.DNSPort)
	service, dns := netip.AddrPortFrom(n.subnet.Services().First, 80), netip.AddrPortFrom(n.subnet.DNS(), 53)
	if err := netns.Do(server.namespace, func() error { return n.answer(pod) }); err != nil {
		return podnet.Rules{}, err
	}
	if err := n.answer(dnsServer); err != nil {
		return podnet.Rules{}, fmt.Errorf("the pods' DNS server could not start either: %w", err)
	}
	// While it is held, the rule takes no other program's clients. It answers none itself.
	held, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return podnet.Rules{}, err
	}
	n.undo = append(n.undo, held.Close)
	published := netip.MustParseAddrPort(held.Addr().String())

	n.probes = []probe{
		{"pod to pod", client.namespace, "tcp4", pod},
		{"pod to cluster IP", client.namespace, "tcp4", service},
		{"pod to DNS", client.namespace, "udp4", dns},
		{"pod to DNS over TCP", client.namespace, "tcp4", dns},
		{"host to published port", nil, "tcp4", published},
	}
	route := func(protocol corev1.Protocol, front, endpoint netip.AddrPort) podnet.Route {
		return podnet.Route{Front: podnet.Front{Address: front.Addr(), Protocol: protocol, Port: front.Port()}, Endpoints: []netip.AddrPort{endpoint}}
	}
	return podnet.Rules{
		Pods: []podnet.Pod{client.Pod, server.Pod}, ClusterIPs: []netip.Addr{service.Addr(), dns.Addr()},
		Routes: []podnet.Route{route(tcp, service, pod), route(udp, dns, dnsServer), route(tcp, dns, dnsServer), route(tcp, published, pod)},
	}, nil
}

// checkRoutes asks the kernel where each packet would go, so that none leaves the machine.
func (n *scratchNetwork) checkRoutes(client, server scratchPod) error {
	from := func(pod scratchPod) netlink.RouteGetOptions {
		return netlink.RouteGetOptions{Iif: pod.Link, SrcAddr: pod.Address.AsSlice(), Mark: podnet.Mark}
	}
	host := netlink.RouteGetOptions{SrcAddr: n.subnet.Gateway().AsSlice()}
	for _, way := range []struct {
		options netlink.RouteGetOptions
		to      scratchPod
	}{{host, client}, {host, server}, {from(client), server}, {from(server), client}} {
		link, err := netlink.LinkByName(way.to.Link)
		if err != nil {
			return err
		}
		routes, err := netlink.RouteGetWithOptions(way.to.Address.AsSlice(), &way.options)
		if err != nil {
			return fmt.Errorf("%w: there is no route from %s to %s (%w)", errDiverted, way.options.SrcAddr, way.to.Address, err)
		}
		if len(routes) == 0 || routes[0].LinkIndex != link.Attrs().Index {
			return fmt.Errorf("%w: the route from %s to %s does not end at that pod", errDiverted, way.options.SrcAddr, way.to.Address)
		}
	}
	return nil
}
