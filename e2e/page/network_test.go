//go:build e2e

package page

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

// network is the browser's own network namespace. On the host's, Chromium would
// drop its requests whenever any test starts a pod and so adds an interface.
type network chan func()

func newNetwork() (network, error) {
	n := make(network)
	go func() {
		// Never unlocked, so that no other goroutine gets this thread.
		runtime.LockOSThread()
		for work := range n {
			work()
		}
	}()
	if err := n.within(func() error { return syscall.Unshare(syscall.CLONE_NEWNET) }); err != nil {
		return nil, fmt.Errorf("cannot make a network namespace, which takes root: %w", err)
	}
	return n, n.within(exec.Command("ip", "link", "set", "lo", "up").Run)
}

func (n network) within(work func() error) error {
	done := make(chan error)
	n <- func() { done <- work() }
	return <-done
}

// admit lets the browser reach one of the host's loopback ports until the test ends.
func (n network) admit(t *testing.T, port string) error {
	address := "127.0.0.1:" + port
	return n.within(func() error {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for inner, err := listener.Accept(); err == nil; inner, err = listener.Accept() {
				go forward(inner, address)
			}
		}()
		return nil
	})
}

func forward(inner net.Conn, address string) {
	defer inner.Close()
	outer, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer outer.Close()
		_, _ = io.Copy(outer, inner)
	}()
	_, _ = io.Copy(inner, outer)
}
