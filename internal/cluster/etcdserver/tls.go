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
	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"

	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/certs"
)

// serverTLS is the TLS handshake that every client must pass.
type serverTLS struct {
	credentials.TransportCredentials
	open      context.Context
	authority *tls.Certificate
	names     []string
	// refusals are logged sparingly, since anyone can cause one.
	refusals rate.Sometimes

	mu          sync.Mutex
	certificate *tls.Certificate
}

func newServerTLS(open context.Context, authority *tls.Certificate, hosts []string) *serverTLS {
	hostname, _ := os.Hostname()
	s := &serverTLS{open: open, authority: authority, names: certs.Names(append(hosts, hostname)...), refusals: rate.Sometimes{Interval: 10 * time.Second}}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority.Leaf)
	s.TransportCredentials = credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS12, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.certificateFor(access.AddrPort(hello.Conn.LocalAddr()).Addr().WithZone("").String())
		},
	})
	return s
}

// certificateFor makes a new certificate when called at an address that the machine has gained since the last.
func (s *serverTLS) certificateFor(address string) (*tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.certificate != nil && s.certificate.Leaf.VerifyHostname(address) == nil {
		return s.certificate, nil
	}
	names := slices.Concat(s.names, certs.InterfaceAddresses(), []string{address})
	certPEM, keyPEM, err := certs.Make("podregistry etcd", certs.Server(names), s.authority)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	s.certificate = &pair
	return s.certificate, nil
}

// ServerHandshake does not let a silent caller hold up Close.
func (s *serverTLS) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	defer context.AfterFunc(s.open, func() { _ = conn.Close() })()
	secured, info, err := s.TransportCredentials.ServerHandshake(conn)
	if err != nil && !errors.Is(err, io.EOF) && s.open.Err() == nil {
		s.refusals.Do(func() {
			glog.Warningf("etcd refused %s, which needs https:// and the files in join/: %q", conn.RemoteAddr(), err)
		})
	}
	return secured, info, err
}
