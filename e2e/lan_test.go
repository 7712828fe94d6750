//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"podagent/internal/host/netns"
)

const (
	answerLimit = 30 * time.Second
	// silence is how long a test listens for an answer that must not come.
	silence = 500 * time.Millisecond

	refused, dropped = "refused", "dropped"
)

var neighbours atomic.Int32

// neighbour is another machine, which has a cable to the agents' and routes everything over it.
type neighbour struct {
	n         *node
	namespace *os.File
	// host and host6 are the agents' end of the cable. Nobody has the address spare.
	address, host, host6, spare string
}

func (n *node) newNeighbour() *neighbour {
	n.Helper()
	// The addresses are reserved for documentation, and each cable has eight.
	number := neighbours.Add(1) % 32
	v4 := func(offset int32) string { return fmt.Sprint("203.0.113.", 8*number+offset) }
	cable, v6 := fmt.Sprint("lan", number), fmt.Sprintf("2001:db8:%d::", number+1)
	m := &neighbour{n: n, host: v4(1), address: v4(2), spare: v4(5), host6: v6 + "1"}
	n.Must(netns.DoInNew(func() (err error) {
		m.namespace, err = os.Open("/proc/thread-self/ns/net")
		return err
	}))
	n.Cleanup(func() { _ = m.namespace.Close() })

	const raise = "link set %[1]s up\naddress add %[2]s/30 dev %[1]s\naddress add %[3]s/64 dev %[1]s nodad\n"
	n.system(fmt.Sprintf("link add %s type veth peer name eth0 netns /proc/%d/fd/%d\n", cable, os.Getpid(), m.namespace.Fd())+
		fmt.Sprintf(raise, cable, m.host, m.host6), "ip -batch -")
	n.Cleanup(func() { n.system("", "ip link delete "+cable) })
	m.do(func() error {
		_, err := runProgram(fmt.Sprintf(raise, "eth0", m.address, v6+"2")+"route add default via "+m.host+"\n", "ip -batch -")
		return err
	})
	return m
}

// do runs work on that machine, where its sockets stay.
func (m *neighbour) do(work func() error) {
	m.n.Helper()
	m.n.Must(netns.Do(m.namespace, work))
}

func at(host string, port int) string { return net.JoinHostPort(host, fmt.Sprint(port)) }

func (m *neighbour) dial(ctx context.Context, network, address string) (connection net.Conn, err error) {
	err = netns.Do(m.namespace, func() (err error) {
		connection, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return connection, err
}

// get returns the body of a reply on a new connection, or else what became of the request.
func (m *neighbour) get(url string, limit time.Duration) string {
	client := http.Client{Timeout: limit, Transport: &http.Transport{DialContext: m.dial, DisableKeepAlives: true}}
	response, err := client.Get("http://" + url)
	if err != nil {
		return outcome(nil, err)
	}
	defer response.Body.Close()
	return outcome(io.ReadAll(response.Body))
}

// socket returns a UDP socket that lasts as long as the test.
func (m *neighbour) socket(to string) net.Conn {
	m.n.Helper()
	socket, err := m.dial(m.n.Context(), "udp", to)
	m.n.Must(err)
	m.n.Cleanup(func() { _ = socket.Close() })
	return socket
}

// exchange sends a datagram, and returns the answer or else what became of it.
func exchange(socket net.Conn, text string, limit time.Duration) string {
	_, err := io.WriteString(socket, text)
	if err = errors.Join(err, socket.SetReadDeadline(time.Now().Add(limit))); err != nil {
		return outcome(nil, err)
	}
	answer := make([]byte, 512)
	length, err := socket.Read(answer)
	return outcome(answer[:length], err)
}

func outcome(answer []byte, err error) string {
	var failure net.Error
	switch {
	case err == nil:
		return strings.TrimSpace(string(answer))
	case errors.Is(err, syscall.ECONNREFUSED):
		return refused
	case errors.As(err, &failure) && failure.Timeout():
		return dropped
	}
	return err.Error()
}

// expectClient expects the demo's servers at an address to name this client, over TCP and over UDP. It may be refused or dropped.
func (m *neighbour) expectClient(to, want string) {
	m.n.Helper()
	limit := answerLimit
	if want == dropped {
		limit = silence
	}
	expect(m.n, "from the LAN to "+to+" over TCP", m.get(to+"/client", limit), want)
	expect(m.n, "from the LAN to "+to+" over UDP", exchange(m.socket(to), "client", limit), want)
}
