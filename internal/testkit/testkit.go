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
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// patience costs only a test that fails. Beside other suites, an engine's first pod can take a minute.
	patience     = 3 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// Eventually polls until condition holds, and fails the test after three minutes.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	Within(t, patience, what, condition)
}

// Within is Eventually with a limit of its own.
func Within(t testing.TB, limit time.Duration, what string, condition func() bool) {
	t.Helper()
	start := time.Now()
	for asked := start; !condition(); asked = time.Now() {
		waited := time.Since(start)
		if waited > limit {
			t.Fatalf("gave up after %v waiting for: %s", limit, what)
		}
		// A long wait, or a condition that is costly to check, should leave the CPU to what it waits for.
		time.Sleep(max(min(pollInterval+waited/20, 5*pollInterval), min(2*time.Since(asked), 25*pollInterval)))
	}
}

// ExpectScript runs a script that must succeed, and print each of parts. It returns the output.
func ExpectScript(t testing.TB, run func(script string) (string, error), script string, parts ...string) string {
	t.Helper()
	output, err := run(script)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%s: no %q in:\n%s", script, part, output)
		}
	}
	return output
}

// LastLines returns the end of a log, or all of it for a count of 0.
func LastLines(log string, count int) string {
	lines := slices.Collect(strings.Lines(log))
	if count == 0 || count >= len(lines) {
		return log
	}
	return strings.Join(lines[len(lines)-count:], "")
}

// reservations holds a socket for each port that was given out.
var reservations sync.Map

// FreePort returns a TCP port that is free now, and that no other running test was
// given. It lies below the range that the kernel hands out by itself, so that
// no other socket lands on it while a pod is replaced.
func FreePort(t testing.TB) int {
	t.Helper()
	return freePortIn(t, 15000, 29999)
}

// FreeNodePort is FreePort for the upper half of a Service's node ports.
func FreeNodePort(t testing.TB) int {
	t.Helper()
	return freePortIn(t, 31384, 32767)
}

func freePortIn(t testing.TB, first, last int) int {
	t.Helper()
	for _, offset := range rand.Perm(last - first + 1) {
		port := first + offset
		// An abstract socket belongs to a network namespace, as a port does, and ends with its process.
		reservation, err := net.Listen("unix", fmt.Sprint("@podagent-test-port-", port))
		if err != nil {
			continue
		}
		reservations.Store(port, reservation)
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
		if err != nil {
			continue
		}
		if err := listener.Close(); err != nil {
			t.Fatalf("cannot free port %d: %v", port, err)
		}
		return port
	}
	t.Fatalf("cannot find a free port from %d to %d", first, last)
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
