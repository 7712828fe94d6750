package testkit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"podagent/internal/runtimes/cni"
)

// Plugins before 1.0, as in Ubuntu 22.04, know no version after 0.4.0.
const bridgeNetwork = `{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [
    {
      "type": "bridge", "bridge": %q, "isGateway": true, "ipMasq": true, "hairpinMode": true,
      "ipam": {"type": "host-local", "dataDir": %q, "ranges": [[{"subnet": %q}]], "routes": [{"dst": "0.0.0.0/0"}]}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`

// ContainerdOption changes how a private containerd is set up.
type ContainerdOption func(*Containerd)

// WithAgentPlugin makes the agent's program at that path the only CNI plugin, in
// place of the bridge. Subnet and LeasedAddresses then say nothing of the pods.
func WithAgentPlugin(agent string) ContainerdOption {
	return func(c *Containerd) { c.agentPlugin = agent }
}

// network returns the directory of the plugins, and the configuration list.
func (c *Containerd) network() (plugins string, list []byte, err error) {
	if c.agentPlugin == "" {
		plugins, err = cniPlugins()
		return plugins, fmt.Appendf(nil, bridgeNetwork, c.bridge, filepath.Join(c.dir, "addresses"), c.subnet), err
	}
	plugins = filepath.Join(c.dir, "plugins")
	agent, err := filepath.Abs(c.agentPlugin)
	return plugins, cni.Own(), errors.Join(err, os.MkdirAll(plugins, 0o755),
		os.Symlink(agent, filepath.Join(plugins, cni.OwnPlugin)), os.Symlink(agent, filepath.Join(plugins, cni.Loopback)))
}
