package services

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/host/netns"
)

// CheckKernel writes a Service's rules into a network namespace that has no
// interface and ends at once, to learn whether the kernel takes them.
func CheckKernel() error {
	address := netip.MustParseAddr("192.0.2.1")
	// Two endpoints bring in the expression that chooses between them.
	rules := Rules{ClusterIP: address, Routes: []Route{{
		Protocol: corev1.ProtocolTCP, Port: 80,
		Endpoints: []netip.AddrPort{netip.AddrPortFrom(address, 1), netip.AddrPortFrom(address, 2)},
	}}}
	return withRemedy(netns.DoInNew(func() error { return kernelLacks(natFeatures, replaceRules(address, rules)) }))
}
