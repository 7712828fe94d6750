package access

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"podagent/internal/testkit"
)

// pair is a real connection, with the client's end as a bare descriptor.
type pair struct {
	client *os.File
	server *net.TCPConn
}

func connect(t testing.TB, listen, dial string) pair {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(listen)}))
	defer listener.Close()
	port, address := int(AddrPort(listener.Addr()).Port()), netip.MustParseAddr(dial)
	family, target := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: port, Addr: address.As16()})
	if address.Is4() {
		family, target = unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: address.As4()}
	}
	fd := must(unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	check(unix.Connect(fd, target))
	p := pair{os.NewFile(uintptr(fd), "client"), must(listener.AcceptTCP())}
	t.Cleanup(func() {
		_ = p.client.Close()
		_ = p.server.Close()
	})
	return p
}

func (p pair) ends() (client, server netip.AddrPort) {
	return AddrPort(p.server.RemoteAddr()), AddrPort(p.server.LocalAddr())
}

func hasIPv6Loopback() bool {
	return slices.ContainsFunc(must(net.InterfaceAddrs()), func(a net.Addr) bool { return a.String() == "::1/128" })
}

func TestFindSocketOfEachFamily(t *testing.T) {
	type family struct{ listen, dial, table string }
	families := []family{{"127.0.0.1", "127.0.0.1", "tcp"}}
	if hasIPv6Loopback() {
		families = append(families, family{"::1", "::1", "tcp6"}, family{"127.0.0.1", "::ffff:127.0.0.1", "tcp6"}, family{"::", "127.0.0.1", "tcp"})
	}
	for _, f := range families {
		p := connect(t, f.listen, f.dial)
		client, server := p.ends()
		var stat unix.Stat_t
		check(unix.Fstat(int(p.client.Fd()), &stat))
		wantOurs := func(how string, got socket, err error) {
			if err != nil || got.inode != stat.Ino || got.uid != stat.Uid {
				t.Errorf("%v by %s: got %+v, %v; want inode %d", f, how, got, err, stat.Ino)
			}
		}
		got, err := askSockDiag(client, server)
		wantOurs("sock_diag", got, err)
		// The kernel's table can miss a row while other rows come and go.
		testkit.Eventually(t, "a row in "+f.table, func() bool {
			got, err = searchTable(client, server)
			return err == nil
		})
		wantOurs("table", got, err)

		check(p.client.Close())
		testkit.Eventually(t, "the hang-up", func() bool { return !isEstablished(p.server) })
		if got, err := findSocket(client, server); err == nil {
			t.Errorf("%v: a closed socket was found as %+v", f, got)
		}
	}
}

func TestAListenerIsNotTakenForTheCaller(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	if got, err := findSocket(AddrPort(listener.Addr()), netip.MustParseAddrPort("127.0.0.1:1")); err == nil {
		t.Errorf("found %+v", got)
	}
}

func TestCgroupAttribute(t *testing.T) {
	attribute := func(kind uint16, value []byte) []byte {
		data := binary.NativeEndian.AppendUint16(nil, uint16(4+len(value)))
		data = append(binary.NativeEndian.AppendUint16(data, kind), value...)
		return append(data, make([]byte, -len(data)&3)...)
	}
	whole := append(attribute(8, []byte{0}), attribute(inetDiagCgroupID, binary.NativeEndian.AppendUint64(nil, 4242))...)
	if got := cgroupAttribute(whole); got != 4242 {
		t.Errorf("got %d", got)
	}
	for n := range len(whole) {
		if got := cgroupAttribute(whole[:n]); got != 0 {
			t.Errorf("cut at %d bytes: got %d", n, got)
		}
	}
}
