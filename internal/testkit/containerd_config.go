package testkit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"podagent/internal/runtimes/sandboximage"
)

// PodSubnet is where the shared containerd's pods get their addresses.
const PodSubnet = "10.88.0.0/16"

const containerdConfig = `version = 2
root = "%[1]s/root"
state = "%[1]s/state"
disabled_plugins = ["io.containerd.internal.v1.opt"]
required_plugins = ["io.containerd.grpc.v1.cri"]

[grpc]
address = %[2]q

# Daemons that start together would fight over its one socket.
[plugins."io.containerd.nri.v1.nri"]
disable = true

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %[3]q
# Lowering the score needs CAP_SYS_RESOURCE, which root in a container may lack.
restrict_oom_score_adj = true
# Its profile would be loaded into the machine's kernel, and stay there.
disable_apparmor = true
netns_mounts_under_state_dir = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %[4]q
conf_dir = "%[1]s/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {Root = "%[1]s/runc"}
`

func (c *Containerd) configPath() string { return filepath.Join(c.dir, "config.toml") }

func (c *Containerd) writeConfig() error {
	plugins, network, err := c.network()
	if err != nil {
		return err
	}
	sandbox, err := sandboximage.Reference(runtime.GOARCH)
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(filepath.Join(c.dir, "cni"), 0o755),
		os.WriteFile(filepath.Join(c.dir, "cni", "pods.conflist"), network, 0o644),
		os.WriteFile(c.configPath(), fmt.Appendf(nil, containerdConfig, c.dir, c.Socket(), sandbox, plugins), 0o644),
	)
}
