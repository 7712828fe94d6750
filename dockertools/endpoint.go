package dockertools

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"

	"podagent/internal/runtimes/registrylogin"
)

// endpoint is where the engine listens.
type endpoint struct {
	network string
	address string
	tls     *tls.Config
}

func parseEndpoint(given string) (endpoint, error) {
	text := cmp.Or(given, os.Getenv(client.EnvOverrideHost), client.DefaultDockerHost)
	scheme, address, _ := strings.Cut(text, "://")
	switch {
	case filepath.IsAbs(text):
		return endpoint{network: "unix", address: text}, nil
	case scheme == "unix" && address != "":
		return endpoint{network: "unix", address: address}, nil
	case scheme == "tcp" || scheme == "http":
		address = strings.TrimSuffix(address, "/")
		if _, port, err := net.SplitHostPort(address); err == nil && port != "" && !strings.Contains(address, "/") {
			config, err := tlsFromEnvironment()
			return endpoint{network: "tcp", address: address, tls: config}, err
		}
	}
	return endpoint{}, fmt.Errorf("cannot use %q as Docker's endpoint: write unix:///path/to/docker.sock or tcp://host:port", text)
}

// tlsFromEnvironment reads the variables that the docker command reads.
func tlsFromEnvironment() (*tls.Config, error) {
	if os.Getenv(client.EnvTLSVerify) == "" {
		return nil, nil
	}
	dir := cmp.Or(os.Getenv(client.EnvOverrideCertPath), registrylogin.ConfigDir())
	config, err := tlsconfig.Client(tlsconfig.Options{
		CAFile:             filepath.Join(dir, "ca.pem"),
		CertFile:           filepath.Join(dir, "cert.pem"),
		KeyFile:            filepath.Join(dir, "key.pem"),
		ExclusiveRootPools: true,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot load the certificates that %s asks for; set %s to their directory: %w",
			client.EnvTLSVerify, client.EnvOverrideCertPath, err)
	}
	return config, nil
}

func (e endpoint) String() string { return e.network + "://" + e.address }

type ownsConnectionKey struct{}

// owningConnection returns a context whose end closes a connection dialled
// under it. The client ignores the context once it has dialled for an attach,
// so a hung engine would otherwise block that call for ever.
func owningConnection(ctx context.Context) context.Context {
	return context.WithValue(ctx, ownsConnectionKey{}, true)
}

func (e endpoint) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if e.tls != nil {
		dial = (&tls.Dialer{Config: e.tls}).DialContext
	}
	conn, err := dial(ctx, e.network, e.address)
	if err == nil && ctx.Value(ownsConnectionKey{}) != nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}
