package cniplugin

import (
	"fmt"
	"net/netip"

	"github.com/containernetworking/cni/pkg/skel"
	"golang.org/x/sys/unix"

	"podagent/internal/host/netns"
)

// raiseLoopback stands in for the plugin that containerd adds to every network.
func raiseLoopback(args *skel.CmdArgs, _ request) (netip.Prefix, error) {
	namespace, err := netns.OpenPath(args.Netns)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("cannot open the network namespace %s: %w", args.Netns, err)
	}
	defer namespace.Close()
	if err := netns.Do(namespace, func() error { return raise("lo") }); err != nil {
		return netip.Prefix{}, fmt.Errorf("cannot raise lo: %w", err)
	}
	return netip.MustParsePrefix("127.0.0.1/8"), nil
}

func raise(name string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	link, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	if err := unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, link); err != nil {
		return err
	}
	link.SetUint16(link.Uint16() | unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, link)
}
