package testkit

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"podagent/internal/testkit/isolate"
)

var containerdsStarted atomic.Uint32

var errNotIsolated = errors.New("a private runtime needs the namespaces of testkit.Isolated")

// StartContainerd starts a containerd for one test, with a bridge and a subnet
// that no other has. It needs a TestMain that calls Isolated or
// RunWithContainerd. Sandboxes that the test leaves run on until those return.
func StartContainerd(t testing.TB, options ...ContainerdOption) *Containerd {
	t.Helper()
	if isolate.Outside() {
		t.Fatal("this test needs a TestMain that calls testkit.Isolated")
	}
	c := nextContainerd(options)
	t.Cleanup(func() {
		if err := errors.Join(c.powerOff(), RemoveTree(c.dir)); err != nil {
			t.Errorf("cannot clean up after containerd: %v", err)
		}
	})
	if err := c.setUp(); err != nil {
		t.Fatalf("cannot start a private containerd: %v", err)
	}
	return c
}

// StartContainerdIn is StartContainerd for programs. It keeps its files in dir,
// with the volatile ones in memory as on a real machine, and runs until the run ends.
func StartContainerdIn(dir string, options ...ContainerdOption) (*Containerd, error) {
	if isolate.Outside() {
		return nil, errNotIsolated
	}
	c := nextContainerd(options)
	inMemory := c.dir
	c.dir = dir
	for _, name := range []string{"state", "runc"} {
		source, target := filepath.Join(inMemory, name), filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(source, 0o711), os.MkdirAll(target, 0o711)); err != nil {
			return nil, err
		}
		if err := syscall.Mount(source, target, "", syscall.MS_BIND, ""); err != nil {
			return nil, fmt.Errorf("cannot mount %s: %w", target, err)
		}
	}
	return c, c.setUp()
}

func nextContainerd(options []ContainerdOption) *Containerd {
	number := containerdsStarted.Add(1)
	c := &Containerd{
		dir:    fmt.Sprint("/run/podagent-test-", number),
		bridge: fmt.Sprint("cni", number),
		subnet: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(128 + number/16%128), byte(number % 16 * 16)}), 20),
	}
	for _, option := range options {
		option(c)
	}
	return c
}

// DaemonPID returns the process ID of the running daemon.
func (c *Containerd) DaemonPID() int { return c.process.Pid }

// Subnet is where its pods get their addresses.
func (c *Containerd) Subnet() netip.Prefix { return c.subnet }

// LeasedAddresses lists the pod addresses that CNI has not been given back.
func (c *Containerd) LeasedAddresses() ([]netip.Addr, error) {
	files, err := os.ReadDir(filepath.Join(c.dir, "addresses", "pods"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var leased []netip.Addr
	for _, file := range files {
		if address, err := netip.ParseAddr(file.Name()); err == nil {
			leased = append(leased, address)
		}
	}
	return leased, err
}

// Reboot starts the daemon again without what a machine loses when it goes
// down: the volatile state, the network namespaces and the bridge. Kill the
// containers first.
func (c *Containerd) Reboot() error {
	if err := c.powerOff(); err != nil {
		return err
	}
	return c.Start()
}

func (c *Containerd) powerOff() error {
	c.Stop(syscall.SIGKILL)
	if err := RemoveTree(filepath.Join(c.dir, "state")); err != nil {
		return err
	}
	// The first pod makes the bridge.
	if bridge, _ := net.InterfaceByName(c.bridge); bridge == nil {
		return nil
	}
	_, err := output(exec.Command("ip", "link", "delete", c.bridge))
	return err
}
