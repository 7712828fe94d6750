// Package kubeconfig writes the file that points kubectl at an agent.
package kubeconfig

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"sigs.k8s.io/yaml"

	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/certs"
)

// Options say who is to use the file, and from where.
type Options struct {
	Level access.Level
	// Server replaces the address at which this machine reaches the agent.
	Server string
	// Link names the files of the certificate and token in place of copying them.
	Link bool
}

// Validate checks what a user typed.
func (o Options) Validate() error {
	server, err := url.Parse(o.Server)
	if o.Server != "" && (err != nil || server.Scheme != "https" || server.Hostname() == "") {
		return fmt.Errorf("cannot use -server %q: write it as https://HOST:PORT, since kubectl sends a token only over TLS", o.Server)
	}
	return nil
}

// These mirror the few fields needed of client-go's types, which are too heavy to link.
type (
	config struct {
		APIVersion     string  `json:"apiVersion"`
		Kind           string  `json:"kind"`
		Clusters       []entry `json:"clusters"`
		Users          []entry `json:"users"`
		Contexts       []entry `json:"contexts"`
		CurrentContext string  `json:"current-context"`
	}
	entry struct {
		Name    string  `json:"name"`
		Cluster cluster `json:"cluster,omitzero"`
		User    user    `json:"user,omitzero"`
		Context pairing `json:"context,omitzero"`
	}
	cluster struct {
		Server        string `json:"server"`
		ServerName    string `json:"tls-server-name,omitempty"`
		Authority     []byte `json:"certificate-authority-data,omitempty"`
		AuthorityFile string `json:"certificate-authority,omitempty"`
	}
	user struct {
		Token     string `json:"token,omitempty"`
		TokenFile string `json:"tokenFile,omitempty"`
	}
	pairing struct {
		Cluster string `json:"cluster"`
		User    string `json:"user"`
	}
)

// For returns a kubeconfig for the agent that last served from rootDir.
func For(rootDir string, options Options) ([]byte, error) {
	endpoint, err := access.LoadEndpoint(rootDir)
	if err != nil {
		return nil, err
	}
	token, tokenFile, err := access.ReadToken(rootDir, options.Level)
	if err != nil {
		return nil, err
	}
	credentials := user{Token: token}
	if options.Link {
		credentials = user{TokenFile: tokenFile}
	}
	server, err := clusterOf(endpoint, options)
	if err != nil {
		return nil, err
	}
	// Names of their own, so that the files of several machines can be merged.
	name := "podagent-" + endpoint.Hostname
	userName := name
	if options.Level != access.Admin {
		userName += "-read"
	}
	return yaml.Marshal(config{
		APIVersion: "v1", Kind: "Config", CurrentContext: userName,
		Clusters: []entry{{Name: name, Cluster: server}},
		Users:    []entry{{Name: userName, User: credentials}},
		Contexts: []entry{{Name: userName, Context: pairing{Cluster: name, User: userName}}},
	})
}

func clusterOf(endpoint access.Endpoint, options Options) (cluster, error) {
	chain, err := endpoint.Certificates()
	if err != nil {
		return cluster{}, err
	}
	result := cluster{Server: cmp.Or(options.Server, endpoint.URL)}
	if result.ServerName, err = serverName(chain[0], result.Server); err != nil {
		return cluster{}, err
	}
	switch {
	case isPubliclyTrusted(chain):
		// A copy would fail at the first renewal.
	case options.Link:
		result.AuthorityFile = endpoint.CertFile
	default:
		// With the issuers in it, the copy holds for their next certificate too.
		for _, certificate := range chain {
			result.Authority = append(result.Authority, certs.Encode(certificate.Raw)...)
		}
	}
	return result, nil
}

// serverName returns a name that the certificate covers, if it does not cover the URL's.
func serverName(certificate *x509.Certificate, server string) (string, error) {
	parsed, err := url.Parse(server)
	switch {
	case err != nil:
		return "", err
	case certificate.VerifyHostname(parsed.Hostname()) == nil:
		return "", nil
	case len(certificate.DNSNames) > 0:
		return strings.Replace(certificate.DNSNames[0], "*", "podagent", 1), nil
	case len(certificate.IPAddresses) > 0:
		return certificate.IPAddresses[0].String(), nil
	}
	return "", errors.New("kubectl cannot verify the certificate of -tls_cert_file: give one that has a subjectAltName")
}

func isPubliclyTrusted(chain []*x509.Certificate) bool {
	issuers := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		issuers.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Intermediates: issuers})
	return err == nil
}
