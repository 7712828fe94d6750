package cni

import (
	"cmp"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"podagent/internal/common/errclass"
)

const (
	hostLocal      = "host-local"
	defaultDataDir = "/var/lib/cni/networks"
	// holder stands where host-local writes the ID of a sandbox, in the leases
	// by which an earlier release kept pods off the addresses of Services.
	holder = "podagent-services"
)

// Release deletes the leases of holder, except those of keep.
func (n *Network) Release(keep []netip.Addr) (err error) {
	for _, p := range n.Plugins {
		if p.IPAM.Type == hostLocal {
			err = errors.Join(err, release(n.leaseDir(p), keep))
		}
	}
	return err
}

func (n *Network) leaseDir(p plugin) string {
	return filepath.Join(cmp.Or(p.IPAM.DataDir, defaultDataDir), n.Name)
}

// release needs no lock, since host-local neither changes nor frees another's lease.
func release(dir string, keep []netip.Addr) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return errclass.Ignore(fs.ErrNotExist, err)
	}
	for _, entry := range entries {
		if address, err := netip.ParseAddr(entry.Name()); err != nil || slices.Contains(keep, address) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		content, err := os.ReadFile(path)
		if string(content) == holder {
			err = os.Remove(path)
		}
		if errclass.Ignore(fs.ErrNotExist, err) != nil {
			return err
		}
	}
	return nil
}
