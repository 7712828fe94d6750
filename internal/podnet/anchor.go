package podnet

import (
	"errors"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"podagent/internal/common/errclass"
)

// The anchor is a bridge with no ports. It has the host's addresses in the subnet, and the route
// by which the host reaches cluster IPs and others see that the subnet is taken. Its alias is the subnet.
func (k *Kernel) anchorName() string { return "podagent-" + k.id }

func (k *Kernel) openAnchor(preference Preference) (Opened, error) {
	if anchor, err := netlink.LinkByName(k.anchorName()); err == nil {
		if subnet, err := netip.ParsePrefix(anchor.Attrs().Alias); err == nil {
			_, err := k.raiseAnchor(Subnet{subnet})
			return Opened{Subnet: Subnet{subnet}, Found: true}, err
		}
	}
	// One with no alias is half made.
	if err := deleteLink(k.anchorName()); err != nil {
		return Opened{}, err
	}
	used, err := usedSubnets()
	if err != nil {
		return Opened{}, err
	}
	subnets, err := candidates(k.id, preference, used)
	if err != nil {
		return Opened{}, err
	}
	for _, subnet := range subnets {
		// Another agent may be taking it at this moment.
		if _, err := k.raiseAnchor(Subnet{subnet}); !errors.Is(err, unix.EEXIST) {
			return Opened{Subnet: Subnet{subnet}}, err
		}
		if err := deleteLink(k.anchorName()); err != nil {
			return Opened{}, err
		}
	}
	return Opened{}, errors.New("the host has a route to every private subnet that was tried: name a free one with -pod_cidr")
}

// raiseAnchor adds what is lacking, and reports whether anything was.
func (k *Kernel) raiseAnchor(subnet Subnet) (changed bool, err error) {
	anchor, err := netlink.LinkByName(k.anchorName())
	if isMissing(err) {
		bridge := &netlink.Bridge{LinkAttrs: linkAttrs(k.anchorName())}
		bridge.HardwareAddr = hardwareAddress(subnet.Gateway())
		anchor, err = bridge, errors.Join(netlink.LinkAdd(bridge), disableIPv6(bridge.Name))
	}
	if err != nil {
		return false, err
	}
	routes, err := routesOf(anchor)
	if err != nil {
		return false, err
	}
	for _, address := range []netip.Addr{subnet.Gateway(), subnet.Relay()} {
		if err := netlink.AddrAdd(anchor, &netlink.Addr{IPNet: single(address)}); err == nil {
			changed = true
		} else if !errors.Is(err, unix.EEXIST) {
			return changed, err
		}
	}
	if !slices.ContainsFunc(routes, func(route netlink.Route) bool { return prefixOf(route.Dst) == subnet.Prefix }) {
		if changed, err = true, netlink.LinkSetUp(anchor); err == nil {
			err = netlink.RouteAdd(routeTo(anchor, subnet.Prefix, subnet))
		}
	}
	if err == nil && anchor.Attrs().Alias == "" {
		err = netlink.LinkSetAlias(anchor, subnet.String())
	}
	if err != nil {
		return changed, err
	}
	enabled, err := setSysctl("ipv4/ip_forward", "1")
	return changed || enabled, err
}

func routeTo(link netlink.Link, destination netip.Prefix, subnet Subnet) *netlink.Route {
	return &netlink.Route{LinkIndex: link.Attrs().Index, Dst: ipNet(destination), Src: subnet.Gateway().AsSlice(), Scope: netlink.SCOPE_LINK}
}

func routesOf(link netlink.Link) ([]netlink.Route, error) {
	return listed(func() ([]netlink.Route, error) { return netlink.RouteList(link, netlink.FAMILY_V4) })
}

// routeClusterIPs leads those that an earlier release took from the runtime's subnet to the anchor, since that subnet may be gone.
func (k *Kernel) routeClusterIPs() (added bool, err error) {
	anchor, err := netlink.LinkByName(k.anchorName())
	if isMissing(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	wanted := map[netip.Prefix]bool{}
	for _, address := range k.rules.ClusterIPs {
		if !k.subnet.Contains(address) && !slices.Contains(k.rules.Handover, address) {
			wanted[netip.PrefixFrom(address, 32)] = true
		}
	}
	routes, err := routesOf(anchor)
	for _, route := range routes {
		destination := prefixOf(route.Dst)
		if destination.IsSingleIP() && !wanted[destination] {
			err = errors.Join(err, errclass.Ignore(unix.ESRCH, netlink.RouteDel(&route)))
		}
		delete(wanted, destination)
	}
	for destination := range wanted {
		failure := netlink.RouteAdd(routeTo(anchor, destination, k.subnet))
		added, err = added || failure == nil, errors.Join(err, errclass.Ignore(unix.EEXIST, failure))
	}
	return added, err
}

// mendHost sees to the anchor, and finds the pods whose route is gone.
func (k *Kernel) mendHost() (restored []string, lost []netip.Addr, err error) {
	changed, err := k.raiseAnchor(k.subnet)
	if err != nil {
		return nil, nil, err
	}
	added, routeErr := k.routeClusterIPs()
	if changed || added {
		restored = append(restored, "the routes of "+k.anchorName())
	}
	routes, err := routesOf(nil)
	routed := map[netip.Prefix]bool{}
	for _, route := range routes {
		routed[prefixOf(route.Dst)] = true
	}
	for _, pod := range k.rules.Pods {
		if err == nil && k.ownsLink(pod.Link) && !routed[netip.PrefixFrom(pod.Address, 32)] {
			lost = append(lost, pod.Address)
		}
	}
	return restored, lost, errors.Join(err, routeErr)
}

func subscribe() (*os.File, error) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(socket), "netlink")
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV4_ROUTE | 1<<(unix.RTNLGRP_IPV4_NETCONF-1)
	if err := unix.Bind(socket, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// drain reports whether the socket had news.
func drain(socket *os.File) (news bool) {
	for {
		if _, _, err := unix.Recvfrom(int(socket.Fd()), nil, unix.MSG_DONTWAIT); err != nil && !errors.Is(err, unix.ENOBUFS) {
			return news
		}
		news = true
	}
}
