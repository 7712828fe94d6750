package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// Connection holds the -etcd_ flags, which the agent and podregistry share.
type Connection struct {
	// Servers is a list of URLs, joined by commas.
	Servers                   string
	CAFile, CertFile, KeyFile string
}

// Check finds the mistakes that need no file to be read.
func (c Connection) Check() error {
	secured := c.CAFile != "" || c.CertFile != "" || c.KeyFile != ""
	switch {
	case c.Servers == "" && secured:
		return errors.New("-etcd_cafile, -etcd_certfile and -etcd_keyfile need -etcd_servers")
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("-etcd_certfile and -etcd_keyfile go together")
	case c.Servers == "":
		return nil
	}
	servers := c.servers()
	for _, server := range servers {
		parsed, err := url.Parse(server)
		switch {
		case err == nil && parsed.User != nil:
			return errors.New("-etcd_servers takes no user or password: use a client certificate")
		case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Port() == "" || parsed.Path != "":
			return errors.New("-etcd_servers must list URLs such as https://10.0.0.1:2379, joined by commas")
		case secured && parsed.Scheme == "http":
			return errors.New("-etcd_servers must begin with https:// when a certificate is given")
		case !strings.HasPrefix(servers[0], parsed.Scheme+":"):
			return errors.New("-etcd_servers must not mix http and https")
		}
	}
	return nil
}

func (c Connection) servers() []string {
	servers := strings.Split(c.Servers, ",")
	for i, server := range servers {
		servers[i] = strings.TrimSuffix(strings.TrimSpace(server), "/")
	}
	return servers
}

// Dial does not wait for etcd, which may be away. The client finds a dead member by keep-alives.
func (c Connection) Dial() (*clientv3.Client, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	config := clientv3.Config{
		Endpoints: c.servers(), Logger: zap.NewNop(),
		// etcd hangs up on pings that are less than 5 s apart, and gRPC sends none under 10 s.
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
		DialOptions: []grpc.DialOption{
			// gRPC would wait up to 2 minutes, and a machine that is back must be heard within the grace period.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
				MinConnectTimeout: 5 * time.Second,
			}),
		},
	}
	if strings.HasPrefix(config.Endpoints[0], "https:") {
		var err error
		if config.TLS, err = c.tls(); err != nil {
			return nil, err
		}
	}
	return clientv3.New(config)
}

func (c Connection) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		authority, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read -etcd_cafile: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("cannot use -etcd_cafile: %s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot use -etcd_certfile and -etcd_keyfile: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
