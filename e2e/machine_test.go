//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/nftables"
	"github.com/miekg/dns"

	"podagent/internal/testkit"
)

// nameServer knows one name, outside.test.
type nameServer struct {
	stop func()

	mu    sync.Mutex
	asked []string
}

func (n *node) serveNames(socket net.PacketConn, answer string) *nameServer {
	s := &nameServer{stop: func() { _ = socket.Close() }}
	n.Cleanup(s.stop)
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		question, reply := query.Question[0], new(dns.Msg).SetReply(query)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asked, reply.RecursionAvailable = append(s.asked, question.Name), true
		if question.Name != "outside.test." {
			reply.Rcode = dns.RcodeNameError
		} else if question.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(answer)}}
		}
		_ = w.WriteMsg(reply)
	})
	// It ends with its socket.
	go func() { _ = dns.ActivateAndServe(nil, socket, handler) }()
	return s
}

func (s *nameServer) questions() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.asked, " ")
}

// setResolver writes the file that package isolate has put in place of the machine's.
func (n *node) setResolver(nameserver string) {
	n.Helper()
	const path = "/etc/resolv.conf"
	before := n.hostFile(path)
	n.Cleanup(func() { n.Must(os.WriteFile(path, []byte(before), 0o644)) })
	n.Must(os.WriteFile(path, []byte("nameserver "+nameserver+"\n"), 0o644))
}

// This test changes the resolver and the firewall that all agents share, so it runs alone, and with one agent for all its parts.
func TestLivingWithTheHost(t *testing.T) {
	n, port := newLoneNode(t, usualEngine), testkit.FreePort(t)
	lan := n.newNeighbour()
	rules := n.system("", "iptables-save")
	n.Cleanup(func() { n.replaceFirewall(rules) })
	web := func(hostPort int) string {
		return n.pod("web, labels: {app: web}", containers(demo("c", servesBoth, isReady, bothProtocols("containerPort: 8080, hostPort: %d", hostPort))))
	}

	// The user's own server has port 53 of every address, and the host asks it as it would systemd-resolved.
	socket, err := net.ListenPacket("udp", ":53")
	n.Must(err)
	first := n.serveNames(socket, "192.0.2.1")
	n.setResolver("127.0.0.53")
	n.Start()
	n.Apply(web(port) + service("web", "web", httpPort) + n.client("client") + n.client("on-host", "hostNetwork: true"))
	clusterIP := n.awaitEndpoints("web", 1).ClusterIP
	n.prints("client/c", "resolve outside.test -- resolve web", "192.0.2.1\n"+clusterIP)
	n.fails("client/c", "resolve absent.default.svc.cluster.local", "no such host")
	n.lacks("what the host's resolver was asked", first.questions(), "cluster.local")

	lan.do(func() (err error) {
		socket, err = net.ListenPacket("udp", at(lan.address, 53))
		return err
	})
	n.serveNames(socket, "192.0.2.2")
	n.setResolver(lan.address)
	first.stop()
	for _, target := range []string{"client/c", "on-host/c"} {
		n.awaitName(target, "outside.test", "192.0.2.2")
	}

	// Now a pod is the user's server.
	n.Apply(web(53))
	lan.expectClient(at(lan.host, 53), lan.address)
	n.prints("client/c", "resolve outside.test -- resolve web", "192.0.2.2\n"+clusterIP)
	n.Apply(web(port))

	// The firewall is reloaded, and comes back as Docker and ufw leave it.
	n.replaceFirewall("*filter\n:INPUT DROP\n:FORWARD DROP\n:DOCKER-USER -\n-A INPUT -i lo -j ACCEPT\n" +
		"-A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT\n-A FORWARD -j DOCKER-USER\nCOMMIT\n")
	n.Eventually("the rules are back", func() bool { return lan.get(at(lan.host, port), silence) == "Hello from web" })
	n.AwaitBody("/events", "NetworkRestored")
	n.prints("client/c", "get http://web -- resolve outside.test", "Hello from web\n192.0.2.2")

	block := fmt.Sprintf("DOCKER-USER --source %s --jump DROP", lan.address)
	n.system("", "iptables --wait --insert "+block)
	lan.expectClient(at(lan.host, port), dropped)
	n.system("", "iptables --wait --delete "+block)
	lan.expectClient(at(lan.host, port), lan.address)

	n.Stop()
	n.command("reset", 0)
	n.expectNoNetwork()
	n.contains(n.system("", "iptables-save"), ":FORWARD DROP", "-A INPUT -i lo -j ACCEPT", "-A FORWARD -j DOCKER-USER")
}

// replaceFirewall is `nft flush ruleset`, and then iptables-restore.
func (n *node) replaceFirewall(rules string) {
	n.Helper()
	var kernel nftables.Conn
	kernel.FlushRuleset()
	n.Must(kernel.Flush())
	n.system(rules, "iptables-restore --wait")
}
