package critools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/host/hostnet"
	"podagent/internal/runtimes/outcome"
)

// PodNetwork implements container.Runtime. The network is the runtime's, so
// there is no subnet to prefer.
func (r *Runtime) PodNetwork(ctx context.Context, _ netip.Prefix) (netip.Prefix, error) {
	host, err := r.readConfig(ctx)
	subnet := r.subnetOf(host)
	if err = cmp.Or(err, host.networkErr); err == nil && !subnet.IsValid() {
		err = errors.New("the runtime does not tell it; name it with -pod_cidr")
	}
	if err != nil {
		return netip.Prefix{}, outcome.Failed(err, "find the subnet of the pod network")
	}
	return subnet, nil
}

func (r *Runtime) subnetOf(host runtimeConfig) netip.Prefix {
	if host.network == nil || !host.network.Subnet().IsValid() {
		return r.options.PodCIDR
	}
	subnet := host.network.Subnet()
	if given := r.options.PodCIDR; given.IsValid() && given != subnet {
		r.warnOfSubnet.Do(func() {
			glog.Warningf("Pods get their addresses from %s, not from -pod_cidr %s: the runtime already has a CNI network; change or remove that", subnet, given)
		})
	}
	return subnet
}

// portsOf asks the runtime unless an agent made the sandbox.
func (r *Runtime) portsOf(ctx context.Context, sandbox *runtimeapi.PodSandbox) (ports []container.PortMapping, err error) {
	if json.Unmarshal([]byte(sandbox.GetAnnotations()[annotationPorts]), &ports) == nil {
		return published(ports), nil
	}
	if sandboxState(sandbox.GetState()) != container.StateRunning {
		return nil, nil
	}
	more, err := r.sandboxDetails(ctx, container.ID(sandbox.GetId()))
	if more.Config != nil {
		for _, port := range more.Config.PortMappings {
			ports = append(ports, container.PortMapping{
				HostIP: port.GetHostIp(), HostPort: port.GetHostPort(), ContainerPort: port.GetContainerPort(), Protocol: corev1.Protocol(port.GetProtocol().String()),
			})
		}
	}
	return published(ports), err
}

func published(ports []container.PortMapping) (kept []container.PortMapping) {
	for _, port := range ports {
		if port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP); port.HostPort != 0 {
			kept = append(kept, port)
		}
	}
	return kept
}

// checkPorts does what binding them does on Docker. The portmap plugin only
// writes rules: they would take a process's traffic, or lose to older ones.
func (r *Runtime) checkPorts(ctx context.Context, host runtimeConfig, wanted []container.PortMapping) error {
	// The agent's plugin gives the better reason for refusing a sandbox that comes with ports.
	if wanted = published(wanted); len(wanted) == 0 || host.network.IsOwn() {
		return nil
	}
	if host.network != nil && !host.network.PublishesPorts() {
		return fmt.Errorf(`the CNI network %q cannot publish ports; add {"type": "portmap", "capabilities": {"portMappings": true}} to its plugins`, host.network.Name)
	}
	sandboxes, err := r.listSandboxes(ctx, nil)
	if err != nil {
		return err
	}
	for _, sandbox := range slices.DeleteFunc(sandboxes, func(sandbox *runtimeapi.PodSandbox) bool { return onHostNetwork(sandbox) }) {
		held, err := r.portsOf(ctx, sandbox)
		if errors.Is(err, container.ErrUnavailable) {
			return err
		}
		if i := slices.IndexFunc(wanted, func(port container.PortMapping) bool { return slices.ContainsFunc(held, port.Overlaps) }); i >= 0 {
			if err := r.vacate(ctx, sandbox, wanted[i]); err != nil {
				return err
			}
		}
	}
	for _, port := range wanted {
		// A port too low for the agent is not too low for the runtime.
		if err := hostnet.TryBind(ctx, port); errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EADDRNOTAVAIL) {
			return fmt.Errorf("host port %d cannot be had: %w", port.HostPort, err)
		}
	}
	return nil
}

// vacate fails unless holder is dead and its rules are gone. Those of a sandbox
// that has died by itself stay, with its address, until it is told to stop.
func (r *Runtime) vacate(ctx context.Context, holder *runtimeapi.PodSandbox, port container.PortMapping) error {
	if sandboxState(holder.GetState()) != container.StateRunning {
		reply, err := r.runtime.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: holder.GetId()})
		if err != nil || reply.GetStatus().GetNetwork().GetIp() == "" {
			return outcome.IgnoreNotFound(err)
		}
		if _, ours := r.identify(holder); ours {
			return r.stopSandbox(ctx, container.ID(holder.GetId()))
		}
	}
	return fmt.Errorf("host port %d is already published by the sandbox %.13s of pod %q", port.HostPort, holder.GetId(), holder.GetMetadata().GetName())
}
