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

// StartContainerd starts a containerd for one test, with a bridge and a subnet
// that no other has. It needs a TestMain that calls Isolated or
// RunWithContainerd. Sandboxes that the test leaves run on until those return.
func StartContainerd(t testing.TB) *Containerd {
	t.Helper()
	if isolate.Outside() {
		t.Fatal("this test needs a TestMain that calls testkit.Isolated")
	}
	number := containerdsStarted.Add(1)
	c := &Containerd{
		dir:    fmt.Sprint("/run/podagent-test-", number),
		bridge: fmt.Sprint("cni", number),
		subnet: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(128 + number/16%128), byte(number % 16 * 16)}), 20),
	}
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
