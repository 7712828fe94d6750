//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"podagent/internal/testkit"
)

const httpPort = "ports: [{port: 80, targetPort: http}]"

// backend returns a pod labelled app=web that answers HTTP on the port named http, and UDP on 5353.
func (n *node) backend(name string, port int) string {
	return n.pod(name+", labels: {app: web}", containers(demo("c", fmt.Sprint("spawn udp-echo :5353 -- serve :", port),
		strings.Replace(serves, "8080", fmt.Sprint(port), 1))))
}

func (n *node) client(name string, members ...string) string {
	return n.pod(name, spec(append(members, containers(demo("c", "sleep")))...))
}

// answerers runs a command a few times in "pod/container", and words the different answers.
func (n *node) answerers(target, words string) string {
	n.Helper()
	answers := map[string]bool{}
	// Each run is a process, as one would keep its connection.
	for range 4 {
		answers[n.run(target, strings.Fields(words)...)] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(answers)), ", ")
}

func TestServiceNames(t *testing.T) {
	n := startNode(t)
	n.Apply(n.backend("a", 8080) + n.client("early") + n.client("far, namespace: other") +
		n.client("on-host", "hostNetwork: true", "dnsPolicy: ClusterFirstWithHostNet"))
	running := n.instances("early", "on-host")
	db := service("db", "web", "ports: [{name: www, port: 80, targetPort: http}]")
	n.Apply(db)
	address := n.awaitEndpoints("db", 1).ClusterIP
	n.Apply(n.client("late") + n.client("unlinked", "enableServiceLinks: false"))

	names := []string{"db", "db.default", "db.default.svc.cluster.local"}
	for target, names := range map[string][]string{"early/c": names, "late/c": names, "on-host/c": names, "a/c": names, "other/far/c": names[1:]} {
		for _, name := range names {
			n.awaitName(target, name, address)
			n.prints(target, "get http://"+name, "Hello from a")
		}
	}
	n.lacks("/etc/hosts", n.run("late/c", "cat", "/etc/hosts"), address)
	expect(n, "containers that were there before", n.instances("early", "on-host"), running)

	n.expectEnvironment("late/c", map[string]string{
		"DB_SERVICE_HOST": address, "DB_SERVICE_PORT": "80", "DB_SERVICE_PORT_WWW": "80",
		"DB_PORT": "tcp://" + address + ":80", "DB_PORT_80_TCP": "tcp://" + address + ":80",
		"DB_PORT_80_TCP_PROTO": "tcp", "DB_PORT_80_TCP_PORT": "80", "DB_PORT_80_TCP_ADDR": address,
	})
	n.lacks("the environment without links", n.run("unlinked/c", "env"), "DB_")

	running = n.instances("late")
	n.Call(http.StatusOK, "DELETE", "/manifests?wait=3m", db)
	n.AwaitBody("/run/late/c?cmd=/demo+timeout+1s+--+resolve+db", "lookup db")
	expect(n, "a container that had its variables", n.instances("late"), running)
}

func TestServicesSpreadOverReadyPods(t *testing.T) {
	n, port := startNode(t), testkit.FreePort(t)
	n.Apply(n.backend("a", 8080) + n.backend("b", 8081) + n.client("client") + service("all", "web", "clusterIP: None", httpPort))
	a, b := n.Status("a").PodIP, n.Status("b").PodIP
	n.awaitName("client/c", "all", a, b)
	n.Apply(service("web", "web", "ports: [{name: http, port: 80, targetPort: http}, {name: echo, port: 7, targetPort: 5353, protocol: UDP}]") +
		service("outside", "web", fmt.Sprintf("type: LoadBalancer, ports: [{name: http, port: %d, targetPort: http}, {name: echo, port: %[1]d, targetPort: 5353, protocol: UDP}]", port)))
	web := n.awaitEndpoints("web", 2)
	n.contains(fmt.Sprint(web.Ports), a+":8080", b+":8081", a+":5353", b+":5353")
	expect(n, "host ports of a ClusterIP Service", len(web.Ports[0].HostPorts), 0)
	n.awaitName("client/c", "web", web.ClusterIP)
	expect(n, "over TCP", n.answerers("client/c", "get http://web"), "Hello from a, Hello from b")
	expect(n, "over UDP", n.answerers("client/c", "udp web:7 hi"), "a: hi, b: hi")
	expect(n, "host ports of the LoadBalancer", fmt.Sprint(n.awaitEndpoints("outside", 2).Ports[0].HostPorts), fmt.Sprint([]int{port}))
	n.awaitServing(port, "Hello from a")
	n.awaitServing(port, "Hello from b")
	expect(n, "from a pod of its own", n.answerers("a/c", "get http://web"), "Hello from a, Hello from b")
	fromHost := n.connectUDP(port)
	n.contains(fromHost(), ": hi")
	n.lacks("/pods", n.Get("/pods"), "outside")

	n.run("a/c", "touch", "/unhealthy")
	n.awaitEndpoints("web", 1)
	n.awaitName("client/c", "all", b)
	expect(n, "over TCP with one ready", n.answerers("client/c", "get http://web"), "Hello from b")
	expect(n, "over UDP with one ready", n.answerers("client/c", "udp web:7 hi"), "b: hi")
	n.Eventually("a UDP client on the host has the ready pod", func() bool { return fromHost() == "b: hi" })

	n.run("b/c", "touch", "/unhealthy")
	n.awaitService("web", "has no endpoints", func(s serviceStatus) bool { return len(s.Ports) > 0 && len(s.Ports[0].Endpoints) == 0 })
	n.fails("client/c", "get http://web", "connection refused")

	n.run("a/c", "rm", "/unhealthy")
	n.awaitEndpoints("web", 1)
	expect(n, "over TCP once one is back", n.answerers("client/c", "get http://web"), "Hello from a")
}

// connectUDP returns a function that sends "hi" from one socket to a port on loopback, and returns the answer.
func (n *node) connectUDP(port int) func() string {
	n.Helper()
	connection, err := net.Dial("udp", net.JoinHostPort(loopback, fmt.Sprint(port)))
	n.Must(err)
	n.Cleanup(func() { _ = connection.Close() })
	return func() string {
		n.Helper()
		n.Must(connection.SetDeadline(time.Now().Add(time.Minute)))
		_, err := io.WriteString(connection, "hi")
		n.Must(err)
		answer := make([]byte, 64)
		length, err := connection.Read(answer)
		n.Must(err)
		return strings.TrimSpace(string(answer[:length]))
	}
}

// connect opens one connection to a port on loopback, and returns a function that makes a request on it.
func (n *node) connect(port int) func() string {
	n.Helper()
	connection, err := net.Dial("tcp", net.JoinHostPort(loopback, fmt.Sprint(port)))
	n.Must(err)
	n.Cleanup(func() { _ = connection.Close() })
	replies := bufio.NewReader(connection)
	return func() string {
		n.Helper()
		n.Must(connection.SetDeadline(time.Now().Add(time.Minute)))
		_, err := io.WriteString(connection, "GET / HTTP/1.1\r\nHost: web\r\n\r\n")
		n.Must(err)
		response, err := http.ReadResponse(replies, nil)
		n.Must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		n.Must(err)
		return strings.TrimSpace(string(body))
	}
}

func TestServicesOutlastTheAgentAndAReboot(t *testing.T) {
	// No other agent chooses this subnet while the node is off. The agent must remember it without the flag.
	const subnet = "-pod_cidr=10.213.0.0/24"
	n := startNode(t, subnet)
	n.Flags = slices.DeleteFunc(n.Flags, func(flag string) bool { return flag == subnet })
	n.Apply(n.backend("a", 8080) + n.client("client"))
	n.Apply(service("web", "web", "type: NodePort", httpPort) + service("db", "web", httpPort))
	web, db := n.awaitEndpoints("web", 1), n.awaitEndpoints("db", 1)
	if ports := web.Ports[0].HostPorts; len(ports) != 1 || ports[0] < 30000 || ports[0] > 32767 {
		t.Fatalf("host ports: %v", ports)
	}
	port, client := web.Ports[0].HostPorts[0], instanceID(n.Status("client").ContainerStatuses[0])
	n.awaitName("client/c", "db", db.ClusterIP)
	old := n.connect(port)
	expect(n, "a first request", old(), "Hello from a")

	for _, end := range []func(){n.Stop, n.Kill} {
		end()
		expect(n, "the old connection with no agent", old(), "Hello from a")
		expect(n, "a new connection with no agent", n.connect(port)(), "Hello from a")
		expect(n, "from a pod with no agent", n.engine.exec(client, "/demo", "resolve", "db", "--", "get", "http://db"), db.ClusterIP+"\nHello from a")
		n.Start()
		n.awaitEndpoints("web", 1)
		expect(n, "the old connection with a new agent", old(), "Hello from a")
	}

	address := n.Status("a").PodIP
	n.contains(address, "10.213.0.")
	n.reboot()
	n.awaitServing(port, "Hello from a")
	expect(n, "the pod's address after the reboot", n.AwaitReady("a").PodIP, address)
	n.AwaitReady("client")
	for _, before := range []serviceStatus{web, db} {
		expect(n, "address of "+before.Name+" after the reboot", n.awaitEndpoints(before.Name, 1).ClusterIP, before.ClusterIP)
		n.awaitName("client/c", before.Name, before.ClusterIP)
		n.prints("client/c", "get http://"+before.Name, "Hello from a")
	}
}

func TestServiceOfAPodOnTheHostNetwork(t *testing.T) {
	n, port := startNode(t), testkit.FreePort(t)
	server := demo("c", fmt.Sprint("serve :", port), strings.Replace(serves, "8080", fmt.Sprint(port), 1))
	n.Apply(n.pod("a, labels: {app: web}", spec("hostNetwork: true", containers(server))) + n.client("client"))
	n.Apply(service("web", "web", httpPort))
	web := n.awaitEndpoints("web", 1)
	expect(n, "the endpoint", web.Ports[0].Endpoints[0], fmt.Sprint(n.Status("a").HostIP, ":", port))
	for _, target := range []string{"client/c", "a/c"} {
		n.awaitName(target, "web", web.ClusterIP)
		n.contains(n.run(target, "get", "http://web"), "Hello from ")
	}
}

func TestServiceOfAServerOutsideThePods(t *testing.T) {
	n := startNode(t)
	n.Apply(n.client("client"))
	listener, err := net.Listen("tcp", net.JoinHostPort(n.Status("client").HostIP, fmt.Sprint(testkit.FreePort(t))))
	n.Must(err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "Hello from outside")
	})}}
	server.Start()
	defer server.Close()
	at := listener.Addr().(*net.TCPAddr)
	n.Apply(resource("v1", "Service", "db", "ports: [{port: 80}]") +
		object("Endpoints", "db", fmt.Sprintf("subsets: [{addresses: [{ip: %s}], ports: [{port: %d}]}]", at.IP, at.Port)))
	n.awaitName("client/c", "db", n.awaitEndpoints("db", 1).ClusterIP)
	n.prints("client/c", "get http://db", "Hello from outside")
}
