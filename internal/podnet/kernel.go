package podnet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/host/netns"
)

// Kernel is the real Path, in the caller's network namespace.
type Kernel struct {
	// id tells this agent's links and rules from those of others.
	id       string
	subnet   Subnet
	table    table
	firewall firewall
	tracker  tracker
	// hostBridges is as last seen.
	hostBridges []string
	// changes is a socket on which the kernel tells of links, addresses and routes.
	changes *os.File
	// rules is nil until Program has been called.
	rules *Rules
	// unmended is set while a repair of links and routes is owed.
	unmended bool
}

// NewKernel returns the path of the agent with that root directory. It changes nothing yet.
func NewKernel(rootDir string) *Kernel {
	digest := sha256.Sum256([]byte(rootDir))
	id := hex.EncodeToString(digest[:3])
	return &Kernel{id: id, table: newTable("podagent-" + id), firewall: firewall{comment: "podagent-" + id}}
}

// Open implements Path.
func (k *Kernel) Open(preference Preference) (Opened, error) {
	opened, err := k.openAnchor(preference)
	if err == nil && k.changes == nil {
		k.changes, err = subscribe()
	}
	if err == nil {
		k.hostBridges, err = hostBridges()
	}
	if err != nil {
		return Opened{}, fmt.Errorf("cannot make the pod network: %w", err)
	}
	k.subnet = opened.Subnet
	opened.Linked, err = k.linkedAddresses()
	return opened, err
}

// Program implements Path.
func (k *Kernel) Program(rules Rules) error {
	before := k.rules
	rewritten, err := k.table.write(k.layout(rules))
	if err != nil {
		return fmt.Errorf("cannot write the table %s: %w", k.table.Name, err)
	}
	k.rules = &rules
	// Whoever has changed the table may have changed iptables too, which the table's check can no longer tell.
	k.firewall.nftChanged = k.firewall.nftChanged || rewritten
	if before == nil || k.hasForeignPods() != k.firewall.raw {
		// Mend tells if this fails. On most hosts nothing depends on it.
		_, _ = k.firewall.admit(k.hasForeignPods())
	}
	before = cmp.Or(before, &Rules{})
	err = k.followForeignLinks(before.Pods, rules.Pods)
	if rewritten || !slices.Equal(before.ClusterIPs, rules.ClusterIPs) || !slices.Equal(before.Handover, rules.Handover) {
		_, routeErr := k.routeClusterIPs()
		err = errors.Join(err, routeErr)
	}
	if rewritten {
		before = nil
	}
	if err = errors.Join(err, k.forgetStaleFlows(before, rules)); err != nil {
		// The next try does all of it again.
		k.table.doubt()
	}
	return err
}

func (k *Kernel) hasForeignPods() bool {
	return slices.ContainsFunc(k.rules.Pods, func(pod Pod) bool { return !k.ownsLink(pod.Link) })
}

// Mend implements Path. While nothing has changed, it costs a few system calls.
func (k *Kernel) Mend() (restored []string, lost []netip.Addr, err error) {
	if k.rules == nil {
		return nil, nil, nil
	}
	touched, intact := k.table.check()
	if !intact {
		restored, err = append(restored, "the table "+k.table.Name), k.Program(*k.rules)
	}
	k.firewall.nftChanged = k.firewall.nftChanged || touched
	added, firewallErr := k.firewall.admit(k.hasForeignPods())
	restored, err = append(restored, added...), errors.Join(err, firewallErr)
	if drain(k.changes) || k.unmended {
		var repaired []string
		var hostErr error
		repaired, lost, hostErr = k.mendHost()
		hostErr = errors.Join(hostErr, k.followHostBridges())
		restored, err, k.unmended = append(restored, repaired...), errors.Join(err, hostErr), hostErr != nil
	}
	return restored, lost, err
}

// Close implements Path. It needs no Open, and what is not there is no error.
func (k *Kernel) Close() error {
	if k.changes != nil {
		_ = k.changes.Close()
	}
	links, err := listed(netlink.LinkList)
	for _, link := range links {
		if name := link.Attrs().Name; k.ownsLink(name) || name == k.anchorName() {
			err = errors.Join(err, deleteLink(name))
		}
	}
	// Without the table, nothing would keep pods from the host's loopback.
	err = errors.Join(err, k.followForeignLinks(k.table.linkedPods(), nil), k.firewall.withdraw(), k.table.remove())
	k.tracker.hangUp()
	k.changes, k.rules, k.subnet = nil, nil, Subnet{}
	return err
}

// Exists reports whether the agent has a network. It needs no privilege.
func (k *Kernel) Exists() bool {
	_, err := netlink.LinkByName(k.anchorName())
	return err == nil
}

// Rehearse makes a network with every kind of rule in a namespace that ends at once, to
// learn whether this process and its kernel can. Its error is an ErrUnsupported.
func Rehearse() error {
	err := netns.DoInNew(func() error {
		k := NewKernel("")
		defer k.table.hangUp()
		defer k.tracker.hangUp()
		opened, err := k.openAnchor(Preference{})
		if err != nil {
			return err
		}
		k.subnet = opened.Subnet
		pod := k.subnet.Pods().First
		anyone := []AddressRange{k.subnet.Pods()}
		rules := Rules{
			Pods: []Pod{{pod, k.linkName(pod), true}},
			Routes: []Route{{
				Front: Front{Protocol: corev1.ProtocolUDP, Port: 1}, Sources: anyone, Affinity: 1e9,
				Endpoints: []netip.AddrPort{netip.AddrPortFrom(pod, 1), netip.AddrPortFrom(pod, 2)},
			}},
			Isolations: []Isolation{{pod, Ingress, []Allowance{{anyone, []PortRange{{corev1.ProtocolTCP, 1, 2}}}}}},
		}
		if _, err := k.table.write(k.layout(rules)); err != nil {
			return err
		}
		return errors.Join(netlink.LinkAdd(&netlink.Veth{LinkAttrs: linkAttrs("a"), PeerName: "b"}), k.forgetStaleFlows(nil, rules))
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission), errors.Is(err, unix.EROFS):
		return fmt.Errorf("%w: run podagent as root, or with CAP_SYS_ADMIN, CAP_SYS_PTRACE, CAP_NET_ADMIN and CAP_NET_RAW and a writable /proc/sys (%w)", ErrUnsupported, err)
	}
	return fmt.Errorf("%w: use a kernel that has veth, bridge, nf_tables, nft_chain_nat, nft_nat, nft_masq, nft_ct, nft_numgen, nft_fib_ipv4 and nf_conntrack_netlink (%w)", ErrUnsupported, err)
}
