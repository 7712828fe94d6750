package podnet

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"

	"podagent/internal/host/netns"
)

// connectForeign takes in a sandbox that the runtime has connected. On a bridge, it gets routes that send even its
// neighbours' traffic through the host: replies must pass the table to be translated back, and policies to be applied.
func (k *Kernel) connectForeign(sandbox Sandbox) (string, error) {
	link, err := linkTo(sandbox.Address)
	if err != nil {
		return "", err
	}
	name := link.Attrs().Name
	if sandbox.PID == 0 && sandbox.Namespace == "" {
		return name, nil
	}
	namespace, err := namespaceOf(sandbox)
	if err != nil {
		return name, err
	}
	defer namespace.Close()
	if link.Type() == "veth" {
		return name, netns.Do(namespace, func() error { return setSysctls(sandbox.Sysctls) })
	}
	own, err := addressBeside(link, sandbox.Address)
	if err != nil {
		return "", err
	}
	var port int
	err = netns.Do(namespace, func() error {
		inside, err := netlink.LinkByName(podInterface)
		if err != nil {
			return err
		}
		port = inside.Attrs().ParentIndex
		_, allErr := setSysctl("ipv4/conf/all/accept_redirects", "0")
		_, linkErr := setSysctl("ipv4/conf/"+podInterface+"/accept_redirects", "0")
		err = errors.Join(allErr, linkErr, setSysctls(sandbox.Sysctls))
		// Each half is more specific than the link's own route, which stays.
		whole := RangeOf(own)
		for _, destination := range []netip.Prefix{netip.PrefixFrom(whole.First, own.Bits()+1), netip.PrefixFrom(whole.Last, own.Bits()+1).Masked(), k.subnet.Prefix} {
			err = errors.Join(err, netlink.RouteReplace(&netlink.Route{
				LinkIndex: inside.Attrs().Index, Dst: ipNet(destination), Gw: own.Addr().AsSlice(), Flags: int(netlink.FLAG_ONLINK),
			}))
		}
		return err
	})
	if err != nil {
		return name, err
	}
	// With br_netfilter, what a pod sends to itself through a Service is bridged back.
	if veth, err := netlink.LinkByIndex(port); err == nil && veth.Attrs().MasterIndex == link.Attrs().Index {
		return name, netlink.LinkSetHairpin(veth, true)
	}
	return name, nil
}

// linkTo returns the bridge or veth on which the host reaches an address with no router between.
func linkTo(address netip.Addr) (netlink.Link, error) {
	routes, err := netlink.RouteGet(address.AsSlice())
	if err != nil || len(routes) == 0 || routes[0].Gw != nil {
		return nil, fmt.Errorf("%w: the host has no link to %s", ErrBypassed, address)
	}
	link, err := netlink.LinkByIndex(routes[0].LinkIndex)
	if err == nil && link.Type() != "bridge" && link.Type() != "veth" {
		return nil, fmt.Errorf("%w: %s is reached through %s, which is neither a bridge nor a veth", ErrBypassed, address, link.Attrs().Name)
	}
	return link, err
}

func addressBeside(bridge netlink.Link, neighbour netip.Addr) (netip.Prefix, error) {
	addresses, err := listed(func() ([]netlink.Addr, error) { return netlink.AddrList(bridge, netlink.FAMILY_V4) })
	for _, address := range addresses {
		if own := prefixOf(address.IPNet); own.Contains(neighbour) {
			return own, nil
		}
	}
	if err == nil {
		err = fmt.Errorf("%w: the bridge %s has no address beside %s", ErrBypassed, bridge.Attrs().Name, neighbour)
	}
	return netip.Prefix{}, err
}

// followForeignLinks routes loopback down the runtime's links while the table guards them.
func (k *Kernel) followForeignLinks(before, after []Pod) (err error) {
	used := map[string]bool{}
	for _, pod := range before {
		used[pod.Link] = false
	}
	for _, pod := range after {
		used[pod.Link] = true
	}
	for link, on := range used {
		if !k.ownsLink(link) {
			err = errors.Join(err, routeLoopback(link, on))
		}
	}
	return err
}

// BehindVeth reports whether the kernel sends packets for address straight down a veth.
func BehindVeth(address netip.Addr) bool {
	link, err := linkTo(address)
	return err == nil && link.Type() == "veth"
}
