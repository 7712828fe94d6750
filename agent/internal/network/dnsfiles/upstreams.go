package dnsfiles

import (
	"net/netip"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const dnsPort = 53

// HostUpstreams returns the host's name servers, for a program on the host's network.
func HostUpstreams() []netip.AddrPort { return thisMachine.upstreams() }

func (m machine) upstreams() (servers []netip.AddrPort) {
	config, _ := m.parse(resolverPath)
	for _, nameserver := range config.nameservers {
		address, err := netip.ParseAddr(nameserver)
		if server := netip.AddrPortFrom(address, dnsPort); err == nil && !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		// As the C library does.
		return []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), dnsPort)}
	}
	return servers
}

// HostStamp differs once the host's resolv.conf has changed. It is zero if there is none.
type HostStamp struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

// StampHost costs one stat. Call it before reading the file, so that no change is missed.
func StampHost() HostStamp { return thisMachine.stamp() }

func (m machine) stamp() HostStamp {
	var info unix.Stat_t
	if unix.Stat(filepath.Join(string(m), resolverPath), &info) != nil {
		return HostStamp{}
	}
	return HostStamp{device: info.Dev, inode: info.Ino, size: info.Size, changed: info.Ctim}
}
