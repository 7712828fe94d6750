package podnet

import (
	"encoding/binary"
	"hash/fnv"
	"net/netip"
	"slices"
)

const (
	// DNSPort is where the DNS server listens on the gateway. Port 53 is left to
	// the user's own server, and only root can take one below 1024.
	DNSPort = 653
	// closedPort is unassigned. The kernel refuses what is sent there.
	closedPort = 4

	firstPod     = 4
	mostServices = 1024
	// mostHosts is what the name of a link has room for.
	mostHosts = 1 << 16
)

// Subnet is an agent's IPv4 addresses: three of the host's, then the pods', and at the top the Services'.
type Subnet struct{ netip.Prefix }

// Gateway is the host, as pods see it.
func (s Subnet) Gateway() netip.Addr { return s.at(1) }

// Relay is the address of the host from which IPv6 clients are passed on.
func (s Subnet) Relay() netip.Addr { return s.at(2) }

// DNS is the cluster IP of the DNS server.
func (s Subnet) DNS() netip.Addr { return s.at(3) }

// Pods returns the addresses that pods get.
func (s Subnet) Pods() AddressRange { return AddressRange{s.at(firstPod), s.Services().First.Prev()} }

// Services returns the last quarter, up to 1024 addresses.
func (s Subnet) Services() AddressRange {
	broadcast := min(^uint32(0)>>s.Bits(), mostHosts-1)
	return AddressRange{s.at(broadcast - min(broadcast/4, mostServices)), s.at(broadcast - 1)}
}

func (s Subnet) at(offset uint32) netip.Addr { return addressOf(number(s.Addr()) + offset) }

// AddressRange is of IPv4, and includes both its ends.
type AddressRange struct{ First, Last netip.Addr }

// RangeOf takes an IPv4 prefix.
func RangeOf(prefix netip.Prefix) AddressRange {
	first := prefix.Masked().Addr()
	return AddressRange{first, addressOf(number(first) | ^uint32(0)>>prefix.Bits())}
}

func (r AddressRange) Contains(address netip.Addr) bool {
	return address.Is4() && !address.Less(r.First) && !r.Last.Less(address)
}

// Pick returns a free address, or the zero one. The search starts at a hash of
// name, so that what is declared again is likely to be where it was.
func (r AddressRange) Pick(name string, taken func(netip.Addr) bool) netip.Addr {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	size := number(r.Last) - number(r.First) + 1
	for i := range size {
		if address := addressOf(number(r.First) + (hash.Sum32()%size+i)%size); !taken(address) {
			return address
		}
	}
	return netip.Addr{}
}

// Merge sorts ranges in place, and joins those that overlap or touch.
func Merge(ranges []AddressRange) []AddressRange {
	slices.SortFunc(ranges, func(a, b AddressRange) int { return a.First.Compare(b.First) })
	merged := ranges[:0]
	for _, next := range ranges {
		last := len(merged) - 1
		if last < 0 || uint64(number(next.First)) > uint64(number(merged[last].Last))+1 {
			merged = append(merged, next)
		} else if merged[last].Last.Less(next.Last) {
			merged[last].Last = next.Last
		}
	}
	return merged
}

func number(address netip.Addr) uint32 {
	bytes := address.As4()
	return binary.BigEndian.Uint32(bytes[:])
}

func addressOf(number uint32) netip.Addr {
	var bytes [4]byte
	binary.BigEndian.PutUint32(bytes[:], number)
	return netip.AddrFrom4(bytes)
}
