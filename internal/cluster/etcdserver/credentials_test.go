//go:build e2e

package etcdserver

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func verify(t *testing.T, dir string, leaf *x509.Certificate, options x509.VerifyOptions) {
	t.Helper()
	authority, err := os.ReadFile(joinFiles(dir).CAFile)
	must(t, err)
	options.Roots = x509.NewCertPool()
	options.Roots.AppendCertsFromPEM(authority)
	for _, options.CurrentTime = range []time.Time{time.Unix(1, 0), time.Now().AddDate(500, 0, 0)} {
		_, err := leaf.Verify(options)
		must(t, err)
	}
}

func TestJoinFilesAreMadeAgainFromTheSameAuthority(t *testing.T) {
	dir := t.TempDir()
	join := joinFiles(dir)
	first, err := setUpCredentials(dir)
	must(t, err)
	for _, harm := range []func() error{
		func() error { return os.RemoveAll(filepath.Dir(join.CAFile)) },
		func() error { return os.Remove(join.KeyFile) },
		func() error { return os.WriteFile(join.CertFile, []byte("half"), 0o600) },
		func() error { return os.WriteFile(join.CAFile, nil, 0o600) },
		func() error { return os.Chmod(join.KeyFile, 0o644) },
	} {
		must(t, harm())
		again, err := setUpCredentials(dir)
		if err != nil || !again.Leaf.Equal(first.Leaf) {
			t.Fatalf("the authority was not kept: %v", err)
		}
		pair, err := tls.LoadX509KeyPair(join.CertFile, join.KeyFile)
		must(t, err)
		verify(t, dir, pair.Leaf, x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		if info, err := os.Stat(join.KeyFile); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the key: %v, %v", info, err)
		}
	}
}

func TestDamagedOrLostAuthorityIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, authorityFile)
	_, err := setUpCredentials(dir)
	must(t, err)
	whole, err := os.ReadFile(path)
	must(t, err)
	for _, damaged := range [][]byte{nil, whole[:len(whole)-60]} {
		must(t, os.WriteFile(path, damaged, 0o600))
		_, err := setUpCredentials(dir)
		if left, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path+": it is damaged") || !bytes.Equal(left, damaged) {
			t.Errorf("%d bytes: %v", len(damaged), err)
		}
	}
	must(t, os.Remove(path))
	if _, err := setUpCredentials(dir); err == nil || !strings.Contains(err.Error(), "it is missing") {
		t.Errorf("lost: %v", err)
	}
	// What the message advises.
	must(t, os.RemoveAll(filepath.Join(dir, "join")))
	_, err = setUpCredentials(dir)
	must(t, err)
}

func TestCertificateCoversAnAddressGainedLater(t *testing.T) {
	dir := t.TempDir()
	authority, err := setUpCredentials(dir)
	must(t, err)
	serverTLS := newServerTLS(t.Context(), authority, []string{"registry.example"})
	for _, address := range []string{"127.0.0.1", "127.0.0.9"} {
		certificate, err := serverTLS.certificateFor(address)
		must(t, err)
		for _, name := range []string{address, "localhost", "registry.example"} {
			verify(t, dir, certificate.Leaf, x509.VerifyOptions{DNSName: name})
		}
	}
}
