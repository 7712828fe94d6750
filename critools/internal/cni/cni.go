// Package cni reads a CNI network configuration, and keeps its address
// allocator away from the addresses of Services.
package cni

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
)

const (
	defaultDataDir = "/var/lib/cni/networks"
	// holder stands where host-local writes the ID of a sandbox.
	holder = "podagent-services"
)

// Network is a configuration list.
type Network struct {
	Name    string
	Plugins []plugin
}

type plugin struct {
	Type         string
	Capabilities struct{ PortMappings bool }
	IPAM         struct {
		Type, DataDir string
		Ranges        [][]addressRange
		addressRange
	}
}

type addressRange struct{ Subnet, RangeStart, RangeEnd string }

// Parse returns nil unless text is a configuration list.
func Parse(text string) *Network {
	var network Network
	if json.Unmarshal([]byte(text), &network) != nil || len(network.Plugins) == 0 {
		return nil
	}
	return &network
}

// PublishesPorts reports whether a plugin takes port mappings.
func (n *Network) PublishesPorts() bool {
	return slices.ContainsFunc(n.Plugins, func(p plugin) bool { return p.Capabilities.PortMappings })
}

func (p plugin) ranges() []addressRange {
	return append([]addressRange{p.IPAM.addressRange}, slices.Concat(p.IPAM.Ranges...)...)
}

// Subnet returns the first IPv4 subnet, or the zero prefix.
func (n *Network) Subnet() netip.Prefix {
	for _, p := range n.Plugins {
		for _, r := range p.ranges() {
			if subnet, err := netip.ParsePrefix(r.Subnet); err == nil && subnet.Addr().Is4() {
				return subnet.Masked()
			}
		}
	}
	return netip.Prefix{}
}

func (r addressRange) contains(address netip.Addr) bool {
	subnet, _ := netip.ParsePrefix(r.Subnet)
	start, _ := netip.ParseAddr(r.RangeStart)
	end, _ := netip.ParseAddr(r.RangeEnd)
	return subnet.Contains(address) && !address.Less(start) && !cmp.Or(end, address).Less(address)
}

// Withhold leases those of the addresses that host-local could give to a pod.
// It goes round its whole range, and would reach them in time. An address that
// a pod has now is left to it, so call again before each new pod.
func (n *Network) Withhold(addresses []netip.Addr) error {
	for _, p := range n.Plugins {
		if p.IPAM.Type != "host-local" {
			continue
		}
		ranges := p.ranges()
		exposed := slices.DeleteFunc(slices.Clone(addresses), func(address netip.Addr) bool {
			return !slices.ContainsFunc(ranges, func(r addressRange) bool { return r.contains(address) })
		})
		if len(exposed) == 0 {
			continue
		}
		if err := lease(filepath.Join(cmp.Or(p.IPAM.DataDir, defaultDataDir), n.Name), exposed); err != nil {
			return fmt.Errorf(`cannot keep pods off the addresses of Services: %w; set "rangeEnd" to %s in the CNI network %q`,
				err, slices.MinFunc(exposed, netip.Addr.Compare).Prev(), n.Name)
		}
	}
	return nil
}

// lease makes links to one file. They take no room, and like host-local's own
// leases they are made only if the name is free.
func lease(dir string, addresses []netip.Addr) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	taken := make(map[string]bool, len(entries))
	for _, entry := range entries {
		taken[entry.Name()] = true
	}
	if addresses = slices.DeleteFunc(slices.Clone(addresses), func(address netip.Addr) bool { return taken[address.String()] }); len(addresses) == 0 {
		return nil
	}
	original, err := os.CreateTemp(dir, holder)
	if err != nil {
		return err
	}
	defer os.Remove(original.Name())
	_, err = original.WriteString(holder)
	if err = errors.Join(err, original.Close()); err != nil {
		return err
	}
	for _, address := range addresses {
		if err := os.Link(original.Name(), filepath.Join(dir, address.String())); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
