package services

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"podagent/agent/container"
)

const natFeatures = "nftables with NAT (nf_tables, nft_chain_nat, nft_nat, nft_masq, nft_ct, nft_numgen)"

// kernel is the real DataPath. It changes nothing outside a gateway's network namespace.
type kernel struct{}

// Program implements DataPath.
func (kernel) Program(gateway container.SandboxStatus, rules Rules) error {
	return withRemedy(inGateway(gateway, func(link *net.Interface) error {
		if err := stopRedirects(link); err != nil {
			return fmt.Errorf("cannot turn off the gateway's redirects: %w", err)
		}
		// Rules come first, so that the address never answers without them.
		if err := replaceRules(addressOf(gateway.IP), rules); err != nil {
			return fmt.Errorf("cannot set the gateway's rules: %w", kernelLacks(natFeatures, err))
		}
		if err := holdAddress(link, addressOf(gateway.IP), rules.ClusterIP); err != nil {
			return fmt.Errorf("cannot give the gateway the address %s: %w", rules.ClusterIP, err)
		}
		if err := forgetStaleFlows(rules); err != nil {
			return fmt.Errorf("cannot end the gateway's old UDP flows: %w", kernelLacks("nf_conntrack_netlink", err))
		}
		return nil
	}))
}

// Connections implements DataPath.
func (kernel) Connections(gateway container.SandboxStatus) (open []netip.AddrPort, err error) {
	err = inGateway(gateway, func(*net.Interface) (err error) {
		open, err = openConnections()
		return err
	})
	return open, withRemedy(err)
}

func kernelLacks(feature string, err error) error {
	// The kernel answers EINVAL for a netfilter subsystem that it does not have.
	for _, sign := range []error{unix.EPROTONOSUPPORT, unix.EAFNOSUPPORT, unix.EOPNOTSUPP, unix.ENOENT, unix.EINVAL} {
		if errors.Is(err, sign) {
			return fmt.Errorf("%w: %w; use a kernel that has %s", ErrUnsupported, sign, feature)
		}
	}
	return err
}

func withRemedy(err error) error {
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w: %w; run podagent as root, or with CAP_SYS_ADMIN, CAP_SYS_PTRACE, CAP_NET_ADMIN and CAP_NET_RAW", ErrUnsupported, os.ErrPermission)
	}
	return err
}
