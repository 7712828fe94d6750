package policy

import (
	"net/netip"

	networkingv1 "k8s.io/api/networking/v1"

	"podagent/internal/podnet"
)

var everyone = []podnet.AddressRange{podnet.RangeOf(netip.PrefixFrom(netip.IPv4Unspecified(), 0))}

// peers returns the merged addresses that a rule of a policy in home names.
func (c *compiler) peers(peers []networkingv1.NetworkPolicyPeer, home *namespace, direction podnet.Direction) []podnet.AddressRange {
	if len(peers) == 0 {
		return everyone
	}
	var ranges []podnet.AddressRange
	for _, peer := range peers {
		if peer.IPBlock != nil {
			ranges = append(ranges, c.block(peer.IPBlock, direction)...)
			continue
		}
		pods := selectorOf(peer.PodSelector)
		for _, namespace := range c.namespacesOf(peer, home) {
			for _, pod := range namespace.pods {
				if pods.matches(pod.Object.Labels) && (pod != c.dns || direction == podnet.Egress) {
					ranges = append(ranges, only(pod.Address))
				}
			}
		}
	}
	return podnet.Merge(ranges)
}

func (c *compiler) namespacesOf(peer networkingv1.NetworkPolicyPeer, home *namespace) []*namespace {
	if peer.NamespaceSelector == nil {
		return []*namespace{home}
	}
	var found []*namespace
	wanted := selectorOf(peer.NamespaceSelector)
	for _, namespace := range c.namespaces {
		if wanted.matches(namespace.labels) {
			found = append(found, namespace)
		}
	}
	return found
}

// block returns the addresses of an ipBlock. The relay stands for every IPv6 client, so only a block of everyone admits it.
func (c *compiler) block(block *networkingv1.IPBlock, direction podnet.Direction) []podnet.AddressRange {
	prefix, err := netip.ParsePrefix(block.CIDR)
	if err != nil {
		return nil
	}
	relay, whole := only(c.subnet.Relay()), prefix.Bits() == 0 && len(block.Except) == 0
	if !prefix.Addr().Is4() {
		if whole && direction == podnet.Ingress {
			return []podnet.AddressRange{relay}
		}
		return nil
	}
	var holes []podnet.AddressRange
	if !whole && direction == podnet.Ingress {
		holes = append(holes, relay)
	}
	for _, except := range block.Except {
		if hole, err := netip.ParsePrefix(except); err == nil && hole.Addr().Is4() {
			holes = append(holes, podnet.RangeOf(hole))
		}
	}
	return subtract(podnet.RangeOf(prefix), podnet.Merge(holes))
}

// subtract takes holes that are merged.
func subtract(rest podnet.AddressRange, holes []podnet.AddressRange) []podnet.AddressRange {
	var left []podnet.AddressRange
	for _, hole := range holes {
		if hole.Last.Less(rest.First) || rest.Last.Less(hole.First) {
			continue
		}
		if rest.First.Less(hole.First) {
			left = append(left, podnet.AddressRange{First: rest.First, Last: hole.First.Prev()})
		}
		if !hole.Last.Less(rest.Last) {
			return left
		}
		rest.First = hole.Last.Next()
	}
	return append(left, rest)
}

func only(address netip.Addr) podnet.AddressRange {
	return podnet.AddressRange{First: address, Last: address}
}
