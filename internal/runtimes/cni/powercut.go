package cni

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ResultsDir is where a runtime keeps what each network gave a sandbox, until it is given back.
// Neither these files nor leases are synced, so a power cut may leave them empty.
const ResultsDir = "/var/lib/cni/results"

// Results lists the files of a sandbox in dir, which are called <network>-<ID>-<interface>.
func Results(dir, sandboxID string) []string {
	// The caller's ID holds nothing that is special in a pattern.
	paths, _ := filepath.Glob(filepath.Join(dir, "*-"+sandboxID+"-*"))
	return paths
}

// DropDamagedResults deletes those that do not parse, for which containerd 1
// refuses to take the network down. The plugins do without them.
func DropDamagedResults(paths []string) (dropped []string, err error) {
	for _, path := range paths {
		if content, unreadable := os.ReadFile(path); unreadable != nil || json.Valid(content) {
			continue
		}
		if failure := os.Remove(path); failure == nil {
			dropped = append(dropped, path)
		} else if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return dropped, err
}

// DropBlankLeases frees those of a dead sandbox's addresses whose lease has lost
// the sandbox's ID. host-local releases by that ID, and would keep them for ever.
func (n *Network) DropBlankLeases(addresses []netip.Addr) (dropped []string, err error) {
	for _, p := range n.Plugins {
		if p.IPAM.Type != hostLocal {
			continue
		}
		for _, address := range addresses {
			path := filepath.Join(n.leaseDir(p), address.String())
			if !isBlank(path) {
				continue
			}
			if failure := removeIfBlank(path); failure == nil {
				dropped = append(dropped, path)
			} else {
				err = errors.Join(err, failure)
			}
		}
	}
	return dropped, err
}

func isBlank(path string) bool {
	content, err := os.ReadFile(path)
	return err == nil && len(bytes.Trim(content, "\x00")) == 0
}

// removeIfBlank takes host-local's lock, under which a new lease is blank for a moment too.
func removeIfBlank(lease string) error {
	lock, err := os.OpenFile(filepath.Join(filepath.Dir(lease), "lock"), os.O_RDONLY|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil || !isBlank(lease) {
		return err
	}
	return os.Remove(lease)
}
