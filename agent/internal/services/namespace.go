package services

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"podagent/agent/container"
	"podagent/internal/host/netns"
)

var errHostNetwork = errors.New("cannot use a sandbox on the host's or the agent's own network as a gateway")

// inGateway runs work on a thread in the gateway's network namespace, and hands
// it the interface that has the gateway's address.
func inGateway(gateway container.SandboxStatus, work func(*net.Interface) error) error {
	namespace, err := namespaceOf(gateway)
	if errors.Is(err, netns.ErrNotSeen) {
		return errNotHere
	} else if err != nil {
		return err
	}
	defer namespace.Close()
	if err := refuseHost(namespace); err != nil {
		return err
	}
	return netns.Do(namespace, func() error {
		link, err := interfaceWith(addressOf(gateway.IP))
		if err != nil {
			return err
		}
		return work(link)
	})
}

func namespaceOf(gateway container.SandboxStatus) (*os.File, error) {
	if gateway.NetworkNamespace != "" {
		return netns.OpenPath(gateway.NetworkNamespace)
	}
	return netns.Open(gateway.PID, string(gateway.ID))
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
