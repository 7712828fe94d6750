//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"podagent/internal/testkit"
)

// servesBoth has the demo answer on port 8080 over TCP and over UDP.
const servesBoth = "spawn udp-echo :8080 -- serve"

// isReady holds once both servers of servesBoth listen.
var isReady = "readinessProbe: {" + execs("connect 127.0.0.1:8080 -- udp 127.0.0.1:8080 hi") + ", " + brisk + "}"

// bothProtocols returns the ports of a container or a Service, one for TCP and one for UDP.
func bothProtocols(members string, values ...any) string {
	return fmt.Sprintf("ports: [{name: http, %s}, {name: echo, protocol: UDP, %[1]s}]", fmt.Sprintf(members, values...))
}

func loadBalancer(name string, port int, members ...string) string {
	return resource("v1", "Service", name, append(members, "type: LoadBalancer", "selector: {app: web}", bothProtocols("port: %d, targetPort: 8080", port))...)
}

// askEach has "pod/container" ask the demo's servers at each address, over TCP for a path and over UDP with a word.
func (n *node) askEach(target, path, word string, addresses ...string) string {
	n.Helper()
	var steps []string
	for _, to := range addresses {
		steps = append(steps, fmt.Sprintf("get http://%s/%s -- udp %[1]s %[3]s", to, path, word))
	}
	return n.run(target, strings.Fields(strings.Join(steps, " -- "))...) + "\n"
}

func TestHostPortsAndServicesKeepTheClientThroughRollouts(t *testing.T) {
	t.Parallel()
	for name, newEngine := range networks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, hostPort, port := newLoneNode(t, newEngine), testkit.FreePort(t), testkit.FreePort(t)
			lan := n.newNeighbour()
			web := func(version, words string, members ...string) string {
				return n.app("Deployment", "web", containers(demo("c", words, isReady, "env: [{name: MESSAGE, value: "+version+"}]",
					bothProtocols("containerPort: 8080, hostPort: %d", hostPort))), members...)
			}
			n.Start()
			n.Apply(web("v1", servesBoth) + n.client("client") + loadBalancer("web", port, "externalIPs: ["+lan.spare+"]"))
			client, lasting := n.Status("client").PodIP, lan.socket(at(lan.host, hostPort))

			check := func() (pod string) {
				t.Helper()
				pod = n.awaitPods("web", 1)[0]
				n.awaitEndpoints("web", 1)
				for _, to := range []string{at(lan.host, hostPort), at(lan.host, port), at(lan.spare, port)} {
					lan.expectClient(to, lan.address)
				}
				expect(n, "a UDP client that keeps its socket", exchange(lasting, "hi", answerLimit), pod+": hi")
				ways := []string{at("web", port), at(lan.host, hostPort), at(lan.host, port), at(n.Status(pod).PodIP, 8080)}
				expect(n, fmt.Sprint("from a pod to ", ways), n.askEach("client/c", "client", "client", ways...), strings.Repeat(client+"\n", 2*len(ways)))
				expect(n, fmt.Sprint("from itself to ", ways), n.askEach(pod+"/c", "healthz", "hi", ways...), strings.Repeat("ok\n"+pod+": hi\n", len(ways)))
				for _, to := range []string{at(lan.host6, hostPort), at(lan.host6, port)} {
					n.contains(lan.get(to, answerLimit), "Hello from "+pod)
					expect(n, "from the LAN to "+to+" over UDP", exchange(lan.socket(to), "hi", answerLimit), pod+": hi")
				}
				return pod
			}
			check()

			flow := n.startTraffic(hostPort)
			flow.during("a good rollout")
			flow.expectMessage("v1")
			n.Apply(web("v2", "sleep 300ms -- "+servesBoth))
			good := check()
			flow.expectMessage("v2")

			flow.during("a rollout to a version that exits")
			running := n.instances(good)
			n.contains(n.givesUp(web("v3", "exit 3", "progressDeadlineSeconds: 3")), "ProgressDeadlineExceeded")
			flow.expectMessage("v2")
			expect(n, "the good version's container", n.instances(good), running)
			flow.finish()
		})
	}
}

func TestWhoReachesAPublishedPort(t *testing.T) {
	n, first, second, port := startNode(t), testkit.FreePort(t), testkit.FreePort(t), testkit.FreePort(t)
	lan, stranger := n.newNeighbour(), n.newNeighbour()
	web := func(hostPort int, hostIP string) string {
		return n.pod("web, labels: {app: web}", containers(demo("c", servesBoth, isReady, bothProtocols("containerPort: 8080, hostPort: %d, hostIP: %s", hostPort, hostIP))))
	}
	n.Apply(web(first, loopback))
	running, open := fmt.Sprint(n.allContainers(isRunning)), n.connect(first)
	expect(n, "on loopback over TCP", open(), "Hello from web")
	expect(n, "on loopback over UDP", n.connectUDP(first)(), "web: hi")
	lan.expectClient(at(lan.host, first), refused)
	lan.expectClient(at(lan.host6, first), refused)
	if _, err := net.Listen("tcp", at(loopback, first)); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a process of the host asked for the published port: %v", err)
	}

	n.Apply(web(second, lan.host))
	lan.expectClient(at(lan.host, second), lan.address)
	stranger.expectClient(at(stranger.host, second), refused)
	expect(n, "a connection from before the edit", open(), "Hello from web")
	n.awaitSuccess("the old port is free", func() error {
		listener, err := net.Listen("tcp", at(loopback, first))
		if err != nil {
			return err
		}
		return listener.Close()
	})

	taken, err := net.ListenPacket("udp", at("", port))
	n.Must(err)
	defer taken.Close()
	ranged := loadBalancer("web", port, "loadBalancerSourceRanges: ["+lan.address+"/32]")
	n.Post(ranged)
	clash := n.awaitService("web", "reports the clash", func(s serviceStatus) bool { return s.Reason == "HostPortUnavailable" })
	n.contains(clash.Message, fmt.Sprint(port, "/udp"), "process")
	n.Must(taken.Close())
	n.awaitEndpoints("web", 1)
	lan.expectClient(at(lan.host, port), lan.address)
	stranger.expectClient(at(stranger.host, port), dropped)
	if got := stranger.get(at(stranger.host6, port), silence); strings.Contains(got, "Hello") {
		t.Errorf("an IPv6 client outside the source ranges got %q", got)
	}
	expect(n, "the containers after all edits", fmt.Sprint(n.allContainers(isRunning)), running)
}

func TestNoPodIsALocalUserOfTheAPI(t *testing.T) {
	n := startNode(t)
	n.Apply(n.client("client") + n.client("on-host", "hostNetwork: true"))
	_, port, err := net.SplitHostPort(strings.TrimPrefix(n.URL, "http://"))
	n.Must(err)
	n.fails("on-host/c", "get "+n.URL+"/pods", "401")
	n.fails("client/c", "get http://"+net.JoinHostPort(n.Status("client").HostIP, port)+"/pods", "connection refused")

	// Nor does a Service lead a pod to the host's loopback.
	n.Post(resource("v1", "Service", "api", "ports: [{port: 80}]"))
	n.refuses(object("Endpoints", "api", "subsets: [{addresses: [{ip: "+loopback+"}], ports: [{port: "+port+"}]}]"), "loopback")
	n.awaitName("client/c", "api", n.awaitService("api", "has an address", func(s serviceStatus) bool { return s.ClusterIP != "" }).ClusterIP)
	n.fails("client/c", "get http://api/pods", "connection refused")
}
