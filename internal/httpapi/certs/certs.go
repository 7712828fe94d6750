// Package certs makes certificates for unattended machines: they never expire, and hold whatever the clock says.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/golang/glog"

	"podagent/internal/host/hostnet"
)

// Authority is the template of a CA that signs only end certificates.
func Authority() x509.Certificate {
	return x509.Certificate{IsCA: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign}
}

// Client is the template of a client's certificate.
func Client() x509.Certificate {
	return x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
}

// Server is the template of a certificate for these host names and addresses.
func Server(names []string) x509.Certificate {
	template := x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return template
}

// Make returns a new key and its certificate, which signs itself if issuer is nil.
func Make(title string, template x509.Certificate, issuer *tls.Certificate) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	// A name of its own, so that several machines' certificates can share a bundle.
	template.Subject = pkix.Name{CommonName: title + " " + rand.Text()}
	// Fixed dates: a box with no clock battery starts in any year.
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
	template.BasicConstraintsValid = true
	parent, signer := &template, crypto.PrivateKey(key)
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, &template, parent, &key.PublicKey, signer)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	return Encode(certDER), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), nil
}

// Encode gives a certificate as PEM.
func Encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Names returns loopback's names, and those given that a certificate can hold.
func Names(given ...string) []string {
	names := []string{"localhost", "127.0.0.1", "::1"}
	for _, name := range given {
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

// InterfaceAddresses returns those at which other machines might reach this one now.
func InterfaceAddresses() []string {
	var names []string
	for _, address := range hostnet.Addresses() {
		if address.IsGlobalUnicast() {
			names = append(names, address.String())
		}
	}
	return names
}

// KeepPrivate closes a file with a key or a token to other users.
func KeepPrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm()&0o077 == 0 {
		return err
	}
	glog.Warningf("%s was open to other users: setting its mode to 0600", path)
	return os.Chmod(path, 0o600)
}
