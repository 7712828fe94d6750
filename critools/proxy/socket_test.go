package proxy

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

func listenAt(t *testing.T, path string) *net.UnixListener {
	t.Helper()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestTheSocketReplacesAStaleOneIsPrivateAndGoesWithTheProxy(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	path := socketDir(t) + "/proxy.sock"
	stale := listenAt(t, path)
	stale.SetUnlinkOnClose(false)
	must(t, stale.Close())

	p, err := Start(Options{Listen: path, Upstream: path + ".upstream"})
	must(t, err)
	file, err := os.Stat(path)
	must(t, err)
	if file.Mode() != fs.ModeSocket|0o600 {
		t.Errorf("the mode is %v", file.Mode())
	}
	must(t, p.Close())
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after Close: %v", err)
	}
}

func TestCloseLeavesASuccessorsSocket(t *testing.T) {
	path := socketDir(t) + "/proxy.sock"
	p, err := Start(Options{Listen: path, Upstream: path + ".upstream"})
	must(t, err)
	must(t, os.Remove(path))
	listenAt(t, path)
	must(t, p.Close())
	_, err = os.Lstat(path)
	must(t, err)
}

func TestRefusedSocketsLeaveEverythingAsItWas(t *testing.T) {
	t.Chdir(socketDir(t))
	listenAt(t, "live")
	must(t, errors.Join(os.WriteFile("file", nil, 0o600), os.Mkdir("dir", 0o700), os.Symlink("new", "link")))
	for options, want := range map[[2]string]string{
		{"live", "up"}:                   "live is in use",
		{"file", "up"}:                   "file exists and is not a socket",
		{"dir", "up"}:                    "dir exists and is not a socket",
		{"link", "up"}:                   "link exists and is not a socket",
		{"live", "unix://./live"}:        "is the upstream socket too",
		{"new", "link"}:                  "is the upstream socket too",
		{"missing/new", "up"}:            "no such file",
		{"unix://@open", "up"}:           "abstract socket",
		{"./@open", "up"}:                "abstract socket",
		{"new", "tcp://runtime.invalid"}: "is not a Unix socket",
		{"", "up"}:                       "is not a Unix socket",
		{strings.Repeat("x", 108), "up"}: "is longer than",
	} {
		if _, err := Start(Options{Listen: options[0], Upstream: options[1]}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", options, err, want)
		}
		if left, _ := os.ReadDir("."); len(left) != 4 {
			t.Fatalf("%q left %v", options, left)
		}
	}
}
