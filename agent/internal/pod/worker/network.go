package worker

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/network"
	"podagent/agent/internal/network/dnsfiles"
	"podagent/agent/internal/pod/podspec"
	"podagent/internal/podnet"
	"podagent/internal/runtimes/runconfig"
)

// Network is what a worker needs of a network.Manager.
type Network interface {
	Join(ctx context.Context, pod types.UID, onHost bool) (string, error)
	Hold(pod types.UID, address netip.Addr)
	AddressOf(pod types.UID) netip.Addr
	AwaitConnected(ctx context.Context, sandbox container.ID) error
	Await(ctx context.Context) error
	Env(namespace string) []container.EnvVar
	NamesFor(pod *corev1.Pod, sandbox container.SandboxStatus) network.Names
	Drain(ctx context.Context, pod types.UID, limit time.Duration)
}

// join puts a sandbox that is about to be made on the agent's network, if there is one.
func (op *operation) join(ctx context.Context, config *container.SandboxConfig) (err error) {
	config.Meta.Network, err = op.Network.Join(ctx, op.identity.UID, config.Namespaces.HostNetwork)
	if runconfig.HasAddress(config.Meta) {
		config.Meta.Published = podspec.FormatPorts(config.Ports)
		// It has no interface yet.
		config.Sysctls = slices.DeleteFunc(slices.Clone(config.Sysctls), podnet.OfInterface)
	}
	return err
}

// holdAddress goes by the newest sandbox that has one, which outlasts a lost record.
func (l *loop) holdAddress() {
	sandboxes := append([]container.SandboxStatus{l.observed.LiveSandbox()}, l.observed.Sandboxes...)
	for i, sandbox := range sandboxes {
		if address, err := netip.ParseAddr(sandbox.Network); err == nil && (i == 0 || !l.Network.AddressOf(l.identity.UID).IsValid()) {
			l.Network.Hold(l.identity.UID, address)
			return
		}
	}
}

func resolversOf(names network.Names, sandbox container.SandboxStatus) dnsfiles.Resolvers {
	return dnsfiles.Resolvers{Cluster: names.DNS, Runtime: sandbox.Nameserver}
}
