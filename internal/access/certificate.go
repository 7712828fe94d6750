package access

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/golang/glog"

	"podagent/internal/statefile"
)

func loadCertificate(config Config, bound netip.Addr) (tls.Certificate, error) {
	if config.TLSCertFile == "" && config.TLSKeyFile == "" {
		return selfSigned(filepath.Join(config.RootDir, "tls"), requiredNames(config, bound))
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

// requiredNames are those that a stored certificate must cover to be kept.
func requiredNames(config Config, bound netip.Addr) []string {
	names := []string{"localhost", "127.0.0.1", "::1"}
	for _, name := range []string{config.Hostname, config.Address, bound.WithZone("").String()} {
		name = strings.TrimSuffix(strings.ToLower(name), ".")
		if fitsCertificate(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func fitsCertificate(name string) bool {
	if ip := net.ParseIP(name); ip != nil {
		return !ip.IsUnspecified()
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return true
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
		return stored, keepPrivate(keyFile)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		glog.Warningf("Renewing %s, so clients need a new copy: %v", certFile, err)
	}
	certPEM, keyPEM, err := generate(append(names, interfaceAddresses()...))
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

// interfaceAddresses are covered as a convenience. They come and go, so they
// are never a reason to renew.
func interfaceAddresses() []string {
	addresses, _ := net.InterfaceAddrs()
	var names []string
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			names = append(names, network.IP.String())
		}
	}
	return names
}

func generate(names []string) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		// A name of its own, so that several machines' certificates can share a bundle.
		Subject: pkix.Name{CommonName: "self-signed " + rand.Text()},
		// Fixed dates: a box with no clock battery starts in any year.
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), nil
}
