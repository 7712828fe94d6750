package podnet

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/common/errclass"
	"podagent/internal/host/netns"
	"podagent/internal/runtimes/runconfig"
)

const podInterface = "eth0"

// linkPrefix begins with "veth", by which DHCP clients and network managers know to leave a link alone.
func (k *Kernel) linkPrefix() string { return "vethp" + k.id }

func (k *Kernel) linkName(address netip.Addr) string {
	return fmt.Sprintf("%s%04x", k.linkPrefix(), number(address)%mostHosts)
}

func (k *Kernel) ownsLink(name string) bool { return strings.HasPrefix(name, k.linkPrefix()) }

func (k *Kernel) linkedAddresses() (addresses []netip.Addr, err error) {
	links, err := listed(netlink.LinkList)
	for _, link := range links {
		var low uint32
		if _, err := fmt.Sscanf(link.Attrs().Name, k.linkPrefix()+"%x", &low); err == nil {
			addresses = append(addresses, addressOf(number(k.subnet.Addr())&^(mostHosts-1)|low))
		}
	}
	return addresses, err
}

// Connect implements Path. The link is named even with an error.
func (k *Kernel) Connect(sandbox Sandbox) (string, error) {
	if sandbox.Foreign {
		return k.connectForeign(sandbox)
	}
	name := k.linkName(sandbox.Address)
	if sandbox.PID == 0 && sandbox.Namespace == "" {
		return name, nil
	}
	link, err := netlink.LinkByName(name)
	// The alias is set last. A link without it is half made, or that of the pod's last sandbox.
	if isMissing(err) || err == nil && link.Attrs().Alias != sandbox.ID {
		link, err = k.makeLink(name, sandbox)
	}
	if err != nil {
		return name, err
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return name, err
	}
	return name, errors.Join(
		netlink.NeighSet(neighbour(link, sandbox.Address)),
		netlink.RouteReplace(routeTo(link, netip.PrefixFrom(sandbox.Address, 32), k.subnet)))
}

func (k *Kernel) makeLink(name string, sandbox Sandbox) (netlink.Link, error) {
	namespace, err := namespaceOf(sandbox)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	gateway := k.subnet.Gateway()
	link := &netlink.Veth{
		LinkAttrs: linkAttrs(name), PeerName: podInterface, PeerHardwareAddr: hardwareAddress(sandbox.Address),
		PeerNamespace: netlink.NsFd(namespace.Fd()), PeerTxQLen: -1, PeerNumTxQueues: 1, PeerNumRxQueues: 1,
	}
	link.HardwareAddr, link.NumTxQueues, link.NumRxQueues = hardwareAddress(gateway), 1, 1
	if link.MTU, err = outboundMTU(); err != nil {
		return nil, err
	}
	if err := errors.Join(deleteLink(name), netlink.LinkAdd(link)); err != nil {
		return nil, fmt.Errorf("cannot make the link %s: %w", name, err)
	}
	// With IPv6, a pod could reach the host past the table, and offer it a route.
	if err := errors.Join(disableIPv6(name), routeLoopback(name, true)); err != nil {
		return nil, err
	}
	err = netns.Do(namespace, func() error {
		inside, err := netlink.LinkByName(podInterface)
		if err != nil {
			return err
		}
		index := inside.Attrs().Index
		return errors.Join(
			disableIPv6(podInterface), setSysctls(sandbox.Sysctls),
			netlink.AddrAdd(inside, &netlink.Addr{IPNet: single(sandbox.Address)}), netlink.LinkSetUp(inside),
			netlink.NeighSet(neighbour(inside, gateway)),
			netlink.RouteAdd(&netlink.Route{LinkIndex: index, Dst: single(gateway), Scope: netlink.SCOPE_LINK}),
			netlink.RouteAdd(&netlink.Route{LinkIndex: index, Gw: gateway.AsSlice()}))
	})
	if err != nil {
		return nil, err
	}
	return link, netlink.LinkSetAlias(link, sandbox.ID)
}

// Disconnect implements Path.
func (k *Kernel) Disconnect(address netip.Addr) error {
	if !k.subnet.Contains(address) {
		return nil
	}
	return deleteLink(k.linkName(address))
}

// routeLoopback lets the host's loopback clients be sent down a link. The table keeps what arrives on it from loopback.
func routeLoopback(link string, on bool) error {
	value := "0"
	if on {
		value = "1"
	}
	_, err := setSysctl("ipv4/conf/"+link+"/route_localnet", value)
	return errclass.Ignore(fs.ErrNotExist, err)
}

func namespaceOf(sandbox Sandbox) (*os.File, error) {
	if sandbox.Namespace != "" {
		return netns.OpenPath(sandbox.Namespace)
	}
	return netns.Open(sandbox.PID, sandbox.ID)
}

// hardwareAddress follows from the IP address, so neither end needs ARP, which a host may be set to ignore.
func hardwareAddress(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x70}, address.AsSlice()...)
}

func neighbour(link netlink.Link, address netip.Addr) *netlink.Neigh {
	return &netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: address.AsSlice(), HardwareAddr: hardwareAddress(address)}
}

func linkAttrs(name string) netlink.LinkAttrs {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = name
	return attrs
}

func isMissing(err error) bool { return errors.As(err, new(netlink.LinkNotFoundError)) }

func deleteLink(name string) error {
	link, err := netlink.LinkByName(name)
	if isMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return errclass.Ignore(unix.ENODEV, netlink.LinkDel(link))
}

// listed repeats a listing that a change has interrupted.
func listed[T any](list func() ([]T, error)) (all []T, err error) {
	for range 10 {
		if all, err = list(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return all, err
}

// setSysctl takes a path below /proc/sys/net, in the calling thread's namespace.
func setSysctl(path, value string) (changed bool, err error) {
	path = "/proc/sys/net/" + path
	if now, err := os.ReadFile(path); err != nil || strings.TrimSpace(string(now)) == value {
		return false, err
	}
	return true, os.WriteFile(path, []byte(value), 0)
}

func disableIPv6(link string) error {
	_, err := setSysctl("ipv6/conf/"+link+"/disable_ipv6", "1")
	return errclass.Ignore(fs.ErrNotExist, err)
}

// OfInterface reports whether a sysctl is of the pod's interface, and so has to wait for Connect.
func OfInterface(sysctl corev1.Sysctl) bool {
	parts := strings.Split(runconfig.DottedSysctl(sysctl.Name), ".")
	return len(parts) == 5 && parts[0] == "net" && parts[3] == podInterface
}

func setSysctls(sysctls []corev1.Sysctl) error {
	for _, sysctl := range sysctls {
		path := strings.ReplaceAll(strings.TrimPrefix(runconfig.DottedSysctl(sysctl.Name), "net."), ".", "/")
		if _, err := setSysctl(path, sysctl.Value); err != nil {
			return fmt.Errorf("cannot set the sysctl %s: %w", sysctl.Name, err)
		}
	}
	return nil
}
