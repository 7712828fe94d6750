package services

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"podagent/agent/container"
)

var errHostNetwork = errors.New("cannot use a sandbox on the host's or the agent's own network as a gateway")

// inGateway runs work on a thread in the gateway's network namespace, and hands
// it the interface that has the gateway's address.
func inGateway(gateway container.SandboxStatus, work func(*net.Interface) error) error {
	namespace, err := openNamespace(gateway)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return errNotHere
	} else if err != nil {
		return err
	}
	defer namespace.Close()
	if err := refuseHost(namespace); err != nil {
		return err
	}
	return onDoomedThread(func() error {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("cannot enter the gateway's network: %w", err)
		}
		link, err := interfaceWith(addressOf(gateway.IP))
		if err != nil {
			return err
		}
		return work(link)
	})
}

// openNamespace fails unless the PID really is the gateway's: it may have been
// reused, or be of another machine. An open /proc/<pid> stays with one process.
func openNamespace(gateway container.SandboxStatus) (*os.File, error) {
	process, err := os.Open("/proc/" + strconv.Itoa(gateway.PID))
	if err != nil {
		return nil, err
	}
	defer process.Close()
	open := func(name string) (*os.File, error) {
		fd, err := unix.Openat(int(process.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("cannot open the gateway's %s: %w", name, err)
		}
		return os.NewFile(uintptr(fd), name), nil
	}
	file, err := open("cgroup")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cgroups, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	// A runtime names a cgroup <id>, <prefix>-<id>.scope or <slice>:<prefix>:<id>.
	words := strings.FieldsFunc(string(cgroups), func(r rune) bool { return strings.ContainsRune("/-.:\n", r) })
	if !slices.Contains(words, string(gateway.ID)) {
		return nil, errNotHere
	}
	return open("ns/net")
}

func refuseHost(namespace *os.File) error {
	target, err := namespace.Stat()
	if err != nil {
		return err
	}
	own, err := os.Stat("/proc/self/ns/net")
	if err != nil {
		return err
	}
	// Init's differs from the agent's only if the agent has a network of its own.
	if first, err := os.Stat("/proc/1/ns/net"); os.SameFile(target, own) || err == nil && os.SameFile(target, first) {
		return errHostNetwork
	}
	return nil
}

// onDoomedThread runs work on a thread that ends with it, so that no other
// goroutine can inherit its namespace.
func onDoomedThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot end, and /proc/self describes it. While it is
			// held here, the next goroutine gets another.
			defer runtime.UnlockOSThread()
			done <- onDoomedThread(work)
			return
		}
		done <- work()
	}()
	return <-done
}

func interfaceWith(address netip.Addr) (*net.Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for i := range links {
		held, err := addressesOf(&links[i])
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(held, func(prefix netip.Prefix) bool { return prefix.Addr() == address }) {
			return &links[i], nil
		}
	}
	return nil, fmt.Errorf("cannot find the gateway's address %s in its network", address)
}
