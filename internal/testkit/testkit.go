// Package testkit holds what tests and benchmarks share: the test image, the
// docker command, a private containerd, free ports and waiting on a condition.
package testkit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

const (
	patience     = 60 * time.Second
	pollInterval = 20 * time.Millisecond
)

// Eventually polls until condition holds, and fails the test after a minute.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	Within(t, patience, what, condition)
}

// Within is Eventually with a limit of its own.
func Within(t testing.TB, limit time.Duration, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting for: %s", limit, what)
		}
	}
}

var givenPorts sync.Map

// FreePort returns a TCP port that is free now, and never the same one twice.
func FreePort(t testing.TB) int {
	t.Helper()
	for {
		listener, err := net.ListenTCP("tcp", nil)
		if err != nil {
			t.Fatalf("cannot find a free port: %v", err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		if err := listener.Close(); err != nil {
			t.Fatalf("cannot free port %d: %v", port, err)
		}
		if _, given := givenPorts.LoadOrStore(port, true); !given {
			return port
		}
	}
}

// FreeNodePort is FreePort for the range of a Service's node ports. It keeps to
// the upper half, and starts at random so that processes seldom meet.
func FreeNodePort(t testing.TB) int {
	t.Helper()
	const first, count = 31384, 1384
	for _, offset := range rand.Perm(count) {
		port := first + offset
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			continue
		}
		if err := listener.Close(); err != nil {
			t.Fatalf("cannot free port %d: %v", port, err)
		}
		if _, given := givenPorts.LoadOrStore(port, true); !given {
			return port
		}
	}
	t.Fatal("cannot find a free node port")
	return 0
}

// RepoRoot returns the directory that holds go.mod.
func RepoRoot(t testing.TB) string {
	t.Helper()
	root, err := repoRoot()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func repoRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("cannot find the repository: %w", err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("cannot find the repository: run this from a directory inside it")
		}
		dir = filepath.Dir(dir)
	}
}
