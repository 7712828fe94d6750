// Package cni reads and writes CNI network configurations, and looks after the
// files that the plugins keep.
package cni

import (
	"encoding/json"
	"errors"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
)

// ErrNoNetwork marks the failure of a runtime that has not been given one.
var ErrNoNetwork = errors.New("the runtime has no CNI network")

// Network is a configuration list.
type Network struct {
	Name    string
	Plugins []plugin
}

type plugin struct {
	Type         string
	IPMasq       bool
	Capabilities struct{ PortMappings bool }
	IPAM         struct {
		Type, DataDir string
		Ranges        [][]addressRange
		addressRange
	}
}

type addressRange struct{ Subnet string }

// Parse returns nil unless text is a configuration list, or the configuration of one plugin.
func Parse(text string) *Network {
	var file struct {
		Network
		plugin
	}
	if json.Unmarshal([]byte(text), &file) != nil {
		return nil
	}
	if len(file.Plugins) == 0 {
		if file.Type == "" {
			return nil
		}
		file.Plugins = []plugin{file.plugin}
	}
	return &file.Network
}

// MissingProgram names a program that the network needs and none of dirs has, or is empty.
func (n *Network) MissingProgram(dirs []string) string {
	for _, p := range n.Plugins {
		for _, program := range []string{p.Type, p.IPAM.Type} {
			if program != "" && !HasProgram(dirs, program) {
				return program
			}
		}
	}
	return ""
}

// HasProgram reports whether one of dirs has the plugin.
func HasProgram(dirs []string, program string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, program))
		return err == nil
	})
}

// PublishesPorts reports whether a plugin takes port mappings.
func (n *Network) PublishesPorts() bool {
	return slices.ContainsFunc(n.Plugins, func(p plugin) bool { return p.Capabilities.PortMappings })
}

// Masquerades reports whether a plugin hides pods behind the host's address.
func (n *Network) Masquerades() bool {
	return slices.ContainsFunc(n.Plugins, func(p plugin) bool { return p.IPMasq })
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
