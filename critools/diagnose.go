package critools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"podagent/agent/container"
)

// CheckNetwork describes the pod network, or says what keeps pods from having one.
func (r *Runtime) CheckNetwork(ctx context.Context) (string, error) {
	host, err := r.readSetup(ctx)
	if err = cmp.Or(err, host.networkErr); err != nil {
		return "", err
	}
	if host.network == nil {
		return "the runtime reports its network as ready", nil
	}
	for _, plugin := range host.network.Plugins {
		for _, program := range []string{plugin.Type, plugin.IPAM.Type} {
			if program == "" || host.cniBinDir == "" {
				continue
			}
			if _, err := exec.LookPath(filepath.Join(host.cniBinDir, program)); err != nil {
				return "", fmt.Errorf("the CNI plugin %s is not in %s; install the plugins there, or set bin_dir in containerd's config.toml", program, host.cniBinDir)
			}
		}
	}
	description := fmt.Sprintf("CNI network %q", host.network.Name)
	if subnet := host.network.Subnet(); subnet.IsValid() {
		description += " on " + subnet.String()
	}
	if !host.network.PublishesPorts() {
		description += ", which has no portmap plugin and so no host ports"
	}
	return description, nil
}

// CheckSandboxImage names the runtime's sandbox image, or says how to get it.
func (r *Runtime) CheckSandboxImage(ctx context.Context) (string, error) {
	host, err := r.readSetup(ctx)
	if err != nil || host.sandboxImage == "" {
		return "the runtime does not name it, so it is not checked", err
	}
	if _, err = r.ImageStatus(ctx, host.sandboxImage); errors.Is(err, container.ErrNotFound) {
		err = r.explainSandboxFailure(ctx, host, errors.New("until then, no pod starts unless the runtime can pull it"))
	}
	return host.sandboxImage, err
}
