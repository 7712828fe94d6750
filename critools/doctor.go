package critools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/runtimes/cni"
	"podagent/internal/runtimes/peer"
)

// CheckNetwork describes the pod network, or says what keeps pods from having one.
// The error is an errors.ErrUnsupported if pods can start, but the runtime tells too little for the check.
func (r *Runtime) CheckNetwork(ctx context.Context) (string, error) {
	host, err := r.readConfig(ctx)
	if err != nil {
		return "", err
	}
	if host.networkErr != nil {
		return "", errclass.Errorf(cni.ErrNoNetwork, "%v", host.networkErr)
	}
	if host.network == nil {
		return "the runtime reports its network as ready", nil
	}
	if host.network.IsOwn() {
		if err := peer.CheckNamespaces(ctx, r.socket); err != nil {
			// Not wrapped, as no pod can start.
			return "", errors.New("the agent is the runtime's CNI plugin, but cannot connect its pods: " + err.Error())
		}
	}
	description := fmt.Sprintf("CNI network %q", host.network.Name)
	if subnet := host.network.Subnet(); subnet.IsValid() {
		description += " on " + subnet.String()
	}
	if len(host.cniBinDirs) == 0 {
		return "", errclass.Errorf(errors.ErrUnsupported, "not checked: the runtime does not tell where the plugins of the %s are", description)
	}
	for _, network := range host.allNetworks {
		if program := network.MissingProgram(host.cniBinDirs); program != "" {
			remedy := "run `podagent setup-containerd`"
			if !host.network.IsOwn() {
				remedy = "install the plugins, and " + remedy
			}
			return "", fmt.Errorf("the CNI plugin %s is not in %s; %s", program, strings.Join(host.cniBinDirs, " or "), remedy)
		}
	}
	return description, nil
}

// CheckSandboxImage names the runtime's sandbox image, or says how to get it.
// The error is an errors.ErrUnsupported if the name cannot be found out.
func (r *Runtime) CheckSandboxImage(ctx context.Context) (string, error) {
	host, err := r.readConfig(ctx)
	if err != nil {
		return "", err
	}
	image, err := r.sandboxImage(ctx, host)
	if err != nil {
		return "", errclass.Errorf(errors.ErrUnsupported, "not checked: %v", err)
	}
	if _, err = r.ImageStatus(ctx, image); errors.Is(err, container.ErrNotFound) {
		err = host.lacksSandboxImage(image, "until then, no pod starts unless the runtime can pull it")
	}
	return image, err
}

// CgroupDriver returns "systemd" or "cgroupfs". The error is an errors.ErrUnsupported if the runtime does not tell.
func (r *Runtime) CgroupDriver(ctx context.Context) (string, error) {
	host, err := r.readConfig(ctx)
	if err == nil && host.cgroupDriver == "" {
		err = errclass.Errorf(errors.ErrUnsupported, "not checked: the runtime does not tell its cgroup driver")
	}
	return host.cgroupDriver, err
}
