package podnet

import (
	"fmt"
	"hash/fnv"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// subnetBits leaves room for 3,000 pods, and hides little of a network that the host reaches through a router.
const subnetBits = 20

// pools are tried in turn, as a VPN may have all of one private range.
var pools = []netip.Prefix{
	netip.MustParsePrefix("10.216.0.0/13"), netip.MustParsePrefix("172.28.0.0/14"), netip.MustParsePrefix("192.168.192.0/18"), netip.MustParsePrefix("100.124.0.0/14"),
}

// candidates returns the subnets to try, best first. Each agent starts elsewhere in a pool,
// so that it is unlikely to take the subnet of one that has not started yet.
func candidates(id string, preference Preference, used []netip.Prefix) ([]netip.Prefix, error) {
	if required := preference.Required; required.IsValid() {
		if at := slices.IndexFunc(used, required.Overlaps); at >= 0 {
			return nil, fmt.Errorf("-pod_cidr %s overlaps %s, which this machine uses: give another, or none", required, used[at])
		}
		return []netip.Prefix{required}, nil
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(id))
	all := []netip.Prefix{preference.Stored}
	for _, pool := range pools {
		count := uint32(1) << (subnetBits - pool.Bits())
		for i := range count {
			all = append(all, netip.PrefixFrom(addressOf(number(pool.Addr())+(hash.Sum32()+i)%count<<(32-subnetBits)), subnetBits))
		}
	}
	return slices.DeleteFunc(all, func(subnet netip.Prefix) bool {
		return !subnet.IsValid() || slices.ContainsFunc(used, subnet.Overlaps) || slices.ContainsFunc(preference.Avoid, subnet.Overlaps)
	}), nil
}

// hostRoutes returns those of every table.
func hostRoutes() ([]netlink.Route, error) {
	return listed(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	})
}

// isDefault is also true of the halves by which a VPN overrides the default route.
func isDefault(route netlink.Route) bool { return prefixOf(route.Dst).Bits() < 8 }

func usedSubnets() (used []netip.Prefix, err error) {
	routes, err := hostRoutes()
	for _, route := range routes {
		if !isDefault(route) {
			used = append(used, prefixOf(route.Dst))
		}
	}
	return used, err
}

// outboundMTU is the least of the default routes', so that no pod depends on being told that a packet is too big.
func outboundMTU() (int, error) {
	const ethernet, least = 1500, 576
	routes, err := hostRoutes()
	var sizes []int
	for _, route := range slices.DeleteFunc(routes, func(route netlink.Route) bool { return !isDefault(route) || route.Type != unix.RTN_UNICAST }) {
		sizes = append(sizes, route.MTU)
		for _, hop := range append(route.MultiPath, &netlink.NexthopInfo{LinkIndex: route.LinkIndex}) {
			if link, err := netlink.LinkByIndex(hop.LinkIndex); err == nil {
				sizes = append(sizes, link.Attrs().MTU)
			}
		}
	}
	if sizes = slices.DeleteFunc(sizes, func(size int) bool { return size < least }); len(sizes) == 0 {
		return ethernet, err
	}
	return slices.Min(sizes), err
}

func prefixOf(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(addrOf(network.IP), bits)
}

func addrOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}

func single(address netip.Addr) *net.IPNet { return ipNet(netip.PrefixFrom(address, 32)) }
