// Package access decides who may call an HTTP API whose use amounts to root on
// the host. It owns the listening socket, the tokens and the certificate, and
// knows local callers by the kernel's record of their connection.
package access

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"syscall"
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
	listener, err := bind(config.Address, config.Port)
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
	certificate, err := loadCertificate(config, endpoint(g.Addr()).Addr())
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

func bind(address string, port int) (*net.TCPListener, error) {
	if port < 0 || port > 65535 {
		return nil, fmt.Errorf("cannot listen on port %d: set -port to a number from 0 to 65535", port)
	}
	if address == "" {
		address = "127.0.0.1"
	}
	where := net.JoinHostPort(address, strconv.Itoa(port))
	local, err := net.ResolveTCPAddr("tcp", where)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w; set -address to an IP address, with no port", address, err)
	}
	network := "tcp"
	if local.IP.To4() != nil {
		network = "tcp4" // or 0.0.0.0 would open every IPv6 address too
	}
	listener, err := net.ListenTCP(network, local)
	switch {
	case err == nil:
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("cannot listen on %s: the port is taken; stop its holder (ss -ltnp 'sport = :%d' names it) or choose another with -port", where, port)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("cannot listen on %s: this machine has no such address; set -address to one of its own, or to 0.0.0.0", where)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("cannot listen on %s: permission denied; choose a -port above 1023", where)
	}
	return nil, fmt.Errorf("cannot listen on %s: %w", where, err)
}

// URL is where a program on this machine calls the API.
func (g *Gate) URL() string {
	local := endpoint(g.Addr())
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

// endpoint gives a TCP address in one form, whichever family its socket has.
func endpoint(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}
