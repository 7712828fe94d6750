// Package access decides who may call an HTTP API whose use amounts to root on
// the host. It owns the listening socket, the tokens and the certificate, and
// knows local callers by the kernel's record of their connection.
package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strconv"
)

// Config says where to listen and whom to trust.
type Config struct {
	// Address is 127.0.0.1 when empty.
	Address string
	// Port 0 picks a free one.
	Port int
	// RootDir holds the tokens and the self-signed certificate.
	RootDir string
	// Hostname goes into the self-signed certificate.
	Hostname string
	// TLSCertFile and TLSKeyFile replace the self-signed certificate.
	TLSCertFile, TLSKeyFile string
	// RequireToken stops trusting local callers for who they are.
	RequireToken bool
	// TrustedSocket is the path of a unix socket, or empty. Users who may write
	// to it are trusted like root.
	TrustedSocket string
}

// Gate is a net.Listener that can judge the requests on its connections. The
// http.Server that serves it must have its ConnContext.
type Gate struct {
	*net.TCPListener
	tls          *tls.Config
	tokens       tokens
	requireToken bool
	owners       *owners
}

// Listen binds the port, and makes the tokens and the certificate if need be.
func Listen(config Config) (*Gate, error) {
	listener, err := Bind(cmp.Or(config.Address, "127.0.0.1"), config.Port, "-address", "-port")
	if err != nil {
		return nil, err
	}
	gate := &Gate{TCPListener: listener, requireToken: config.RequireToken, owners: newOwners(config.TrustedSocket)}
	if err := gate.loadSecrets(config); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return gate, nil
}

func (g *Gate) loadSecrets(config Config) error {
	certificate, err := loadCertificate(config, AddrPort(g.Addr()).Addr())
	if err != nil {
		return err
	}
	g.tls = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	if g.tokens, err = loadTokens(filepath.Join(config.RootDir, "tokens")); err != nil {
		return err
	}
	g.recordEndpoint(config, certificate)
	return nil
}

// URL is where a program on this machine calls the API.
func (g *Gate) URL() string {
	local := AddrPort(g.Addr())
	switch {
	case local.Addr().IsUnspecified():
		return "http://127.0.0.1:" + strconv.Itoa(int(local.Port()))
	case local.Addr().IsLoopback():
		return "http://" + local.String()
	}
	return "https://" + local.String()
}

// Accept returns the next connection without waiting for its first byte.
func (g *Gate) Accept() (net.Conn, error) {
	tcp, err := g.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return newConn(tcp, g), nil
}

type connKey struct{}

// ConnContext lets Check find the connection that a request came on.
func (g *Gate) ConnContext(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

// Conn returns the connection that a request came on, or nil.
func Conn(r *http.Request) net.Conn {
	c, _ := r.Context().Value(connKey{}).(net.Conn)
	return c
}

// AddrPort gives a TCP address in one form, whichever family its socket has.
func AddrPort(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}
