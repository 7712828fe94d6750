package critools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/cni"
	"podagent/internal/errclass"
	"podagent/internal/safetext"
)

// Without a parent, containerd tells no sandbox's traffic, and under systemd
// starts nothing.
const (
	plainCgroupParent   = "/podagent"
	systemdCgroupParent = "/system.slice"
)

// setup is how the runtime is configured, as far as it tells. It is read for
// each use, since a network can be added while the runtime runs.
type setup struct {
	sandboxImage   string
	cgroupParent   string
	withoutCgroups bool
	// dataDir is where containerd keeps images.
	dataDir   string
	cniBinDir string
	// network is nil if unknown. networkErr is set if there is none.
	network    *cni.Network
	networkErr error
}

// containerdConfig is part of containerd's verbose status.
type containerdConfig struct {
	SandboxImage      string
	DisableCgroup     bool
	ContainerdRootDir string
	CNI               struct{ BinDir, ConfDir string }
	Containerd        struct {
		DefaultRuntimeName string
		Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
	}
}

func (r *Runtime) readSetup(ctx context.Context) (setup, error) {
	if err := r.tellPodCIDR(ctx); err != nil {
		return setup{}, err
	}
	reply, err := r.runtime.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		return setup{}, err
	}
	var config containerdConfig
	// What does not fit is left empty.
	_ = json.Unmarshal([]byte(reply.GetInfo()["config"]), &config)
	host := setup{
		sandboxImage: config.SandboxImage, withoutCgroups: config.DisableCgroup, dataDir: config.ContainerdRootDir,
		network: podNetworkIn(reply.GetInfo()["cniconfig"]), cniBinDir: config.CNI.BinDir,
	}
	for _, condition := range reply.GetStatus().GetConditions() {
		switch why := safetext.Line(cmp.Or(condition.GetMessage(), condition.GetReason())); {
		case condition.GetStatus():
		case condition.GetType() == runtimeapi.RuntimeReady:
			return host, errclass.Errorf(container.ErrUnavailable, "the runtime at %s is not ready: %s", r.socket, why)
		case condition.GetType() == runtimeapi.NetworkReady:
			host.networkErr = fmt.Errorf("the runtime has no network plugin; install the CNI plugins in %s and a network configuration in %s "+
				"(if both are there, restart the runtime), or give the pod hostNetwork (%s)", cmp.Or(config.CNI.BinDir, "/opt/cni/bin"), cmp.Or(config.CNI.ConfDir, "/etc/cni/net.d"), why)
		}
	}
	host.cgroupParent, err = r.cgroupParent(ctx, config)
	return host, err
}

func podNetworkIn(loaded string) *cni.Network {
	var all struct {
		Networks []struct {
			IFName string
			Config struct{ Source string }
		}
	}
	_ = json.Unmarshal([]byte(loaded), &all)
	for _, network := range all.Networks {
		if network.IFName == "eth0" {
			return cni.Parse(network.Config.Source)
		}
	}
	return nil
}

func (r *Runtime) cgroupParent(ctx context.Context, config containerdConfig) (string, error) {
	handler, told := config.Containerd.Runtimes[config.Containerd.DefaultRuntimeName]
	systemd := handler.Options.SystemdCgroup
	if !told {
		reply, err := r.runtime.RuntimeConfig(ctx, &runtimeapi.RuntimeConfigRequest{})
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return "", err
		}
		systemd = reply.GetLinux() != nil && reply.GetLinux().GetCgroupDriver() == runtimeapi.CgroupDriver_SYSTEMD
	}
	if systemd {
		return systemdCgroupParent, nil
	}
	return plainCgroupParent, nil
}

// tellPodCIDR does so once for each life of the runtime.
func (r *Runtime) tellPodCIDR(ctx context.Context) error {
	epoch := r.link.Epoch()
	if !r.options.PodCIDR.IsValid() || r.toldAt.Load() == epoch {
		return nil
	}
	_, err := r.runtime.UpdateRuntimeConfig(ctx, &runtimeapi.UpdateRuntimeConfigRequest{
		RuntimeConfig: &runtimeapi.RuntimeConfig{NetworkConfig: &runtimeapi.NetworkConfig{PodCidr: r.options.PodCIDR.String()}},
	})
	if err == nil {
		r.toldAt.Store(epoch)
	}
	return failed(err, "give -pod_cidr to the runtime")
}
