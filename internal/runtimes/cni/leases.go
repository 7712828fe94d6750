package cni

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"podagent/internal/host/statefile"
)

const (
	hostLocal      = "host-local"
	defaultDataDir = "/var/lib/cni/networks"
	// holder stands where host-local writes the ID of a sandbox.
	holder = "podagent-services"
)

// Withhold leases those of the addresses that host-local could give to a pod.
// It goes round its whole range, and would reach them in time. An address that
// a pod has now is left to it, so call again before each new pod.
func (n *Network) Withhold(addresses []netip.Addr) error {
	for _, p := range n.Plugins {
		if p.IPAM.Type != hostLocal {
			continue
		}
		ranges := p.ranges()
		exposed := slices.DeleteFunc(slices.Clone(addresses), func(address netip.Addr) bool {
			return !slices.ContainsFunc(ranges, func(r addressRange) bool { return r.contains(address) })
		})
		if len(exposed) == 0 {
			continue
		}
		if err := lease(n.leaseDir(p), exposed); err != nil {
			return fmt.Errorf(`cannot keep pods off the addresses of Services: %w; set "rangeEnd" to %s in the CNI network %q`,
				err, slices.MinFunc(exposed, netip.Addr.Compare).Prev(), n.Name)
		}
	}
	return nil
}

func (n *Network) leaseDir(p plugin) string {
	return filepath.Join(cmp.Or(p.IPAM.DataDir, defaultDataDir), n.Name)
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
	if err = errors.Join(err, original.Sync(), original.Close()); err != nil {
		return err
	}
	for _, address := range addresses {
		if err := os.Link(original.Name(), filepath.Join(dir, address.String())); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	// After a power cut, pods start before the Services are looked at.
	return statefile.SyncDir(dir)
}
