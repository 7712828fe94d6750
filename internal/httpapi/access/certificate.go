package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/golang/glog"

	"podagent/internal/host/statefile"
	"podagent/internal/httpapi/certs"
)

func loadCertificate(config Config, bound netip.Addr) (tls.Certificate, error) {
	if config.TLSCertFile == "" && config.TLSKeyFile == "" {
		return selfSigned(filepath.Join(config.RootDir, "tls"), certs.Names(config.Hostname, config.Address, bound.WithZone("").String()))
	}
	if config.TLSCertFile == "" || config.TLSKeyFile == "" {
		return tls.Certificate{}, errors.New("cannot use a certificate without its key, or a key alone: set both -tls_cert_file and -tls_private_key_file")
	}
	certificate, err := tls.LoadX509KeyPair(config.TLSCertFile, config.TLSKeyFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("cannot load the certificate %s with the key %s: %w; check -tls_cert_file and -tls_private_key_file", config.TLSCertFile, config.TLSKeyFile, err)
	}
	return certificate, nil
}

// selfSigned keeps the stored certificate while it is usable, because clients
// hold copies of it.
func selfSigned(dir string, names []string) (tls.Certificate, error) {
	certFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	stored, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err == nil {
		err = checkUsable(stored.Leaf, names)
	}
	if err == nil {
		return stored, certs.KeepPrivate(keyFile)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		glog.Warningf("Renewing %s, so clients need a new copy: %v", certFile, err)
	}
	// The addresses are a convenience. They come and go, so they are never a reason to renew.
	certPEM, keyPEM, err := certs.Make("self-signed", certs.Server(append(names, certs.InterfaceAddresses()...)), nil)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("cannot make a certificate: %w", err)
	}
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = errors.Join(statefile.Write(keyFile, keyPEM), statefile.Write(certFile, certPEM))
	}
	if err != nil {
		// A full disk is no reason to stay down: loopback needs no certificate.
		glog.Warningf("Cannot store the certificate, so clients cannot verify it: %q", err)
	}
	return tls.X509KeyPair(certPEM, keyPEM)
}

func checkUsable(certificate *x509.Certificate, names []string) error {
	if now := time.Now(); now.Before(certificate.NotBefore) || now.After(certificate.NotAfter) {
		return errors.New("it is not valid at this time")
	}
	for _, name := range names {
		if certificate.VerifyHostname(name) != nil {
			return fmt.Errorf("it does not cover %s", name)
		}
	}
	return nil
}
