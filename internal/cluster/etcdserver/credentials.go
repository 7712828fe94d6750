package etcdserver

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/golang/glog"

	"podagent/internal/cluster"
	"podagent/internal/host/statefile"
	"podagent/internal/httpapi/certs"
)

// authorityFile holds the CA's certificate and key, so that one write stores both or neither.
const authorityFile = "etcd-ca.pem"

func joinFiles(dir string) cluster.Connection {
	join := filepath.Join(dir, "join")
	return cluster.Connection{CAFile: filepath.Join(join, "ca.crt"), CertFile: filepath.Join(join, "client.crt"), KeyFile: filepath.Join(join, "client.key")}
}

// setUpCredentials returns the CA. It writes nothing if all is in order, so it works on a full disk.
func setUpCredentials(dir string) (*tls.Certificate, error) {
	join := joinFiles(dir)
	if err := os.MkdirAll(filepath.Dir(join.CAFile), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the directory for the join files: %w; check -root_dir", err)
	}
	path := filepath.Join(dir, authorityFile)
	authority, err := loadAuthority(path, join)
	if err != nil {
		return nil, fmt.Errorf("cannot use etcd's certificate authority %s: %w; restore it from a backup, or remove both it and %s, and then give every agent the new join files", path, err, filepath.Dir(join.CAFile))
	}
	if err := errors.Join(writeAuthority(join.CAFile, authority), writeClient(join, authority)); err != nil {
		return nil, fmt.Errorf("cannot write the join files: %w; check -root_dir", err)
	}
	return authority, nil
}

// loadAuthority never replaces a CA that agents may hold, which would lock them all out.
func loadAuthority(path string, join cluster.Connection) (*tls.Certificate, error) {
	both, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(join.CAFile); err == nil {
			return nil, errors.New("it is missing")
		}
		both, err = makeAuthority(path)
	}
	if err != nil {
		return nil, err
	}
	authority, err := tls.X509KeyPair(both, both)
	if err != nil {
		return nil, fmt.Errorf("it is damaged (%w)", err)
	}
	if err := authority.Leaf.CheckSignatureFrom(authority.Leaf); err != nil {
		return nil, fmt.Errorf("it is damaged (%w)", err)
	}
	return &authority, certs.KeepPrivate(path)
}

func makeAuthority(path string) ([]byte, error) {
	certPEM, keyPEM, err := certs.Make("podregistry CA", certs.Authority(), nil)
	if err != nil {
		return nil, err
	}
	both := append(certPEM, keyPEM...)
	return both, statefile.Write(path, both)
}

func writeAuthority(path string, authority *tls.Certificate) error {
	want := certs.Encode(authority.Leaf.Raw)
	if stored, _ := os.ReadFile(path); bytes.Equal(stored, want) {
		return nil
	}
	return statefile.Write(path, want)
}

// writeClient also mends a crash between its two writes. Copies of an earlier pair stay valid.
func writeClient(join cluster.Connection, authority *tls.Certificate) error {
	stored, err := tls.LoadX509KeyPair(join.CertFile, join.KeyFile)
	if err == nil {
		err = stored.Leaf.CheckSignatureFrom(authority.Leaf)
	}
	if err == nil {
		return certs.KeepPrivate(join.KeyFile)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		glog.Warningf("Replacing %q and its key: %v", join.CertFile, err)
	}
	certPEM, keyPEM, err := certs.Make("podregistry client", certs.Client(), authority)
	if err != nil {
		return err
	}
	return errors.Join(statefile.Write(join.KeyFile, keyPEM), statefile.Write(join.CertFile, certPEM))
}
