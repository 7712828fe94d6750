package services

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOwnNamespaceIsRefused(t *testing.T) {
	other := filepath.Join(t.TempDir(), "net")
	if err := os.WriteFile(other, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{"/proc/self/ns/net": errHostNetwork, other: nil} {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(refuseHost(file), file.Close()); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", path, err, want)
		}
	}
}

func TestRemedies(t *testing.T) {
	for cause, remedy := range map[error]string{unix.EPERM: "as root", unix.EACCES: "as root", unix.EOPNOTSUPP: "a kernel that has nftables", unix.ENOMEM: ""} {
		err := withRemedy(kernelLacks("nftables", cause))
		if errors.Is(err, ErrUnsupported) != (remedy != "") || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%v: got %q, want the remedy %q", cause, err, remedy)
		}
	}
}
