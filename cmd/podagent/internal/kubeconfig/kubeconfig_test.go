package kubeconfig

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"net"
	"testing"
	"time"

	"podagent/internal/httpapi/access"
)

func TestServerNameIsOneThatTheCertificateCovers(t *testing.T) {
	for _, test := range []struct {
		certificate x509.Certificate
		want        string
	}{
		{x509.Certificate{DNSNames: []string{"box"}, IPAddresses: []net.IP{net.IPv6loopback}}, ""},
		{x509.Certificate{DNSNames: []string{"box.example", "other.example"}}, "box.example"},
		{x509.Certificate{DNSNames: []string{"*.boxes.example"}}, "podagent.boxes.example"},
		{x509.Certificate{IPAddresses: []net.IP{net.IPv4(192, 0, 2, 1)}}, "192.0.2.1"},
	} {
		if got, err := serverName(&test.certificate, "https://[::1]:10250"); got != test.want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, test.want)
		}
	}
	if _, err := serverName(&x509.Certificate{}, "https://box"); err == nil {
		t.Error("a certificate with no name was accepted")
	}
}

func TestCopyHoldsForTheIssuersNextCertificate(t *testing.T) {
	_, issuerKey, _ := ed25519.GenerateKey(nil)
	later := time.Now().Add(time.Hour)
	issuer := &x509.Certificate{Subject: pkix.Name{CommonName: "issuer"}, NotAfter: later, IsCA: true, BasicConstraintsValid: true}
	sign := func(template *x509.Certificate, key ed25519.PrivateKey) []byte {
		der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	issue := func(serial int64) []byte {
		_, key, _ := ed25519.GenerateKey(nil)
		return sign(&x509.Certificate{SerialNumber: big.NewInt(serial), DNSNames: []string{"box"}, NotAfter: later}, key)
	}
	got, err := clusterOf(access.Endpoint{URL: "https://127.0.0.1:1", Chain: [][]byte{issue(1), sign(issuer, issuerKey)}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(got.Authority)
	renewed, err := x509.ParseCertificate(issue(2))
	if err == nil {
		_, err = renewed.Verify(x509.VerifyOptions{Roots: trusted, DNSName: got.ServerName})
	}
	if err != nil || got.ServerName != "box" {
		t.Errorf("as %q: %v", got.ServerName, err)
	}
}
