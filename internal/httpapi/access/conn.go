package access

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang/glog"

	"podagent/internal/common/safetext"
)

const (
	// tlsHandshake opens every TLS connection, and no HTTP request.
	tlsHandshake = 0x16
	// goodbyeTimeout bounds the TLS closing alert to a client that does not read.
	goodbyeTimeout = 100 * time.Millisecond
)

// conn speaks plain text or TLS, as its first byte decides. The choice is made
// in the first Read, so on the connection's own goroutine and under the HTTP
// server's deadline.
type conn struct {
	// Not *net.TCPConn, whose ReadFrom would send files past TLS.
	net.Conn
	tcp    *net.TCPConn
	config *tls.Config
	reader io.Reader
	secure atomic.Pointer[tls.Conn]
	// loopback says that both ends have loopback addresses.
	loopback bool
	// owner returns the uid at the other end, or says why it is not trusted.
	owner func() (uint32, error)
}

func newConn(tcp *net.TCPConn, gate *Gate) *conn {
	return &conn{
		Conn:     tcp,
		tcp:      tcp,
		config:   gate.tls,
		loopback: AddrPort(tcp.LocalAddr()).Addr().IsLoopback() && AddrPort(tcp.RemoteAddr()).Addr().IsLoopback(),
		owner:    sync.OnceValues(func() (uint32, error) { return gate.owners.trusted(tcp) }),
	}
}

func (c *conn) Read(p []byte) (int, error) {
	if c.reader != nil {
		return c.reader.Read(p)
	}
	n, err := c.tcp.Read(p)
	if n == 0 {
		return 0, err
	}
	if p[0] != tlsHandshake {
		c.reader = c.tcp
		return n, err
	}
	secure := tls.Server(replayConn{c.tcp, io.MultiReader(bytes.NewReader(bytes.Clone(p[:n])), c.tcp)}, c.config)
	c.reader = secure
	c.secure.Store(secure)
	if err := secure.Handshake(); err != nil {
		glog.V(1).Infof("TLS handshake with %s failed: %s", c.RemoteAddr(), safetext.Line(err.Error()))
		return 0, err
	}
	return secure.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	if secure := c.secure.Load(); secure != nil {
		return secure.Write(p)
	}
	return c.tcp.Write(p)
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if secure := c.secure.Load(); secure != nil {
		return secure.CloseWrite()
	}
	return c.tcp.CloseWrite()
}

func (c *conn) Close() error {
	secure := c.secure.Load()
	if secure == nil {
		return c.tcp.Close()
	}
	defer time.AfterFunc(goodbyeTimeout, func() { _ = c.tcp.Close() }).Stop()
	return secure.Close()
}

func (c *conn) scheme() string {
	if c.secure.Load() != nil {
		return "https"
	}
	return "http"
}

// replayConn gives TLS the bytes that were read to recognise it.
type replayConn struct {
	net.Conn
	reader io.Reader
}

func (c replayConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
