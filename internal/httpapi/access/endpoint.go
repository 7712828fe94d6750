package access

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/golang/glog"

	"podagent/internal/host/statefile"
)

const (
	endpointFile    = "endpoint.json"
	endpointVersion = 1
)

// Endpoint tells a client on this machine how to reach the agent over TLS. Each
// start stores it, since the flags behind it are known to the agent alone.
type Endpoint struct {
	URL      string `json:"url"`
	Hostname string `json:"hostname"`
	// Chain holds the certificates as they are served: in DER, the server's own first.
	Chain [][]byte `json:"chain"`
	// CertFile is the absolute path of the file that holds them.
	CertFile string `json:"certFile"`
}

func (g *Gate) recordEndpoint(config Config, certificate tls.Certificate) {
	certFile, err := filepath.Abs(cmp.Or(config.TLSCertFile, filepath.Join(config.RootDir, "tls", "cert.pem")))
	_, address, _ := strings.Cut(g.URL(), "://")
	path := filepath.Join(config.RootDir, endpointFile)
	if err == nil {
		err = statefile.Save(path, endpointVersion, Endpoint{
			URL: "https://" + address, Hostname: config.Hostname, Chain: certificate.Certificate, CertFile: certFile,
		})
	}
	if err != nil {
		// An older record could send clients to the wrong port.
		_ = os.Remove(path)
		glog.Warningf("Cannot store the API's address, so podagent kubeconfig will not work: %q", err)
	}
}

// LoadEndpoint returns what the last agent to serve from rootDir stored.
func LoadEndpoint(rootDir string) (Endpoint, error) {
	return statefile.Load[Endpoint](filepath.Join(rootDir, endpointFile), endpointVersion)
}

// Certificates parses the chain, and returns at least one.
func (e Endpoint) Certificates() ([]*x509.Certificate, error) {
	if len(e.Chain) == 0 {
		return nil, errors.New(endpointFile + " holds no certificate")
	}
	chain := make([]*x509.Certificate, len(e.Chain))
	for i, der := range e.Chain {
		var err error
		if chain[i], err = x509.ParseCertificate(der); err != nil {
			return nil, fmt.Errorf("cannot read a certificate in %s: %w", endpointFile, err)
		}
	}
	return chain, nil
}

// ReadToken returns the token that gives level, and the file that holds it.
func ReadToken(rootDir string, level Level) (token, path string, err error) {
	path = filepath.Join(rootDir, "tokens", "read")
	if level == Admin {
		path = filepath.Join(rootDir, "tokens", "admin")
	}
	data, err := os.ReadFile(path)
	if token = strings.TrimSpace(string(data)); err == nil && !isUsableToken(token) {
		err = fmt.Errorf("%s holds no usable token", path)
	}
	return token, path, err
}
