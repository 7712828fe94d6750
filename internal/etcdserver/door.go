package etcdserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	"google.golang.org/grpc/credentials"

	"podagent/internal/certs"
)

// door is the TLS handshake that every client must pass.
type door struct {
	credentials.TransportCredentials
	open      context.Context
	authority *tls.Certificate
	names     []string

	mu          sync.Mutex
	certificate *tls.Certificate
	lastRefusal time.Time
}

func newDoor(open context.Context, authority *tls.Certificate, hosts []string) *door {
	hostname, _ := os.Hostname()
	d := &door{open: open, authority: authority, names: certs.Names(append(hosts, hostname)...)}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority.Leaf)
	d.TransportCredentials = credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS12, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return d.certificateFor(addrPort(hello.Conn.LocalAddr()).Addr().String())
		},
	})
	return d
}

// certificateFor makes a new certificate when called at an address that the machine has gained since the last.
func (d *door) certificateFor(address string) (*tls.Certificate, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.certificate != nil && d.certificate.Leaf.VerifyHostname(address) == nil {
		return d.certificate, nil
	}
	names := slices.Concat(d.names, certs.InterfaceAddresses(), []string{address})
	certPEM, keyPEM, err := certs.Make("podregistry etcd", certs.Server(names), d.authority)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	d.certificate = &pair
	return d.certificate, nil
}

// ServerHandshake does not let a silent caller hold up Close.
func (d *door) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	defer context.AfterFunc(d.open, func() { _ = conn.Close() })()
	secured, info, err := d.TransportCredentials.ServerHandshake(conn)
	if err != nil && !errors.Is(err, io.EOF) && d.open.Err() == nil {
		d.logRefusal(conn.RemoteAddr(), err)
	}
	return secured, info, err
}

// logRefusal is sparing, since anyone can cause one.
func (d *door) logRefusal(caller net.Addr, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.lastRefusal) >= 10*time.Second {
		d.lastRefusal = time.Now()
		glog.Warningf("etcd refused %s, which needs https:// and the files in join/: %q", caller, err)
	}
}
