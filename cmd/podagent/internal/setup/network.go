package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"podagent/agent/container"
	"podagent/internal/runtimes/cni"
	"podagent/internal/runtimes/containerdconfig"
)

const (
	bridgeName  = "cni0"
	networkFile = "10-pods.conflist"
	// DefaultSubnet is that of a new pod network.
	DefaultSubnet = "10.88.0.0/16"
)

// PackagedPluginDirs is where the plugins' own release, Debian and Fedora put them.
var PackagedPluginDirs = []string{"/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"}

// podNetwork is the network that containerd will use.
type podNetwork struct {
	*cni.Network
	path string
	// content is nil for one that is there already.
	content []byte
	// pluginDir is set unless containerd finds the plugins as it is.
	pluginDir string
}

func (c Containerd) planNetwork(config containerdconfig.CNI) (podNetwork, error) {
	network, err := existingNetwork(config)
	if err != nil {
		return network, err
	}
	if network.path != "" {
		if network.Network == nil {
			// A template's plugins are not known before it is filled in.
			return network, nil
		}
		if c.Subnet.IsValid() && c.Subnet != network.Subnet() {
			return network, fmt.Errorf("the pod network in %s is not on %s; leave out -pod_cidr, or remove that file while no pod runs", network.path, c.Subnet)
		}
		network.pluginDir, err = c.findPlugins(network.Network, config.PluginDirs())
		return network, err
	}

	subnet := cmp.Or(c.Subnet, netip.MustParsePrefix(DefaultSubnet))
	if err := checkUnused(subnet); err != nil {
		return network, err
	}
	bridge := cni.Bridge{Interface: bridgeName, Subnet: subnet, RangeEnd: slices.MinFunc(container.ServiceAddresses(subnet), netip.Addr.Compare).Prev()}
	network = podNetwork{Network: cni.Parse(string(bridge.ConfigList())), path: filepath.Join(config.ConfDir, networkFile)}
	if network.pluginDir, err = c.findPlugins(network.Network, config.PluginDirs()); err != nil {
		return network, err
	}
	dirs := config.PluginDirs()
	if network.pluginDir != "" {
		dirs = []string{network.pluginDir}
	}
	bridge.Firewall = cni.HasProgram(dirs, "firewall")
	network.content = bridge.ConfigList()
	return network, nil
}

// existingNetwork takes the first file by name, as containerd does. Its path is empty if there is none.
func existingNetwork(config containerdconfig.CNI) (podNetwork, error) {
	files, err := os.ReadDir(config.ConfDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return podNetwork{}, err
	}
	for _, file := range files {
		if file.IsDir() || !slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(file.Name())) {
			continue
		}
		path := filepath.Join(config.ConfDir, file.Name())
		text, err := os.ReadFile(path)
		network := podNetwork{Network: cni.Parse(string(text)), path: path}
		if err == nil && network.Network == nil {
			err = fmt.Errorf("%s is not a CNI network; correct the file, or move it away", path)
		}
		return network, err
	}
	return podNetwork{path: config.ConfTemplate}, nil
}

// findPlugins returns "" if the configured directories will do.
func (c Containerd) findPlugins(network *cni.Network, configured []string) (string, error) {
	missing := func(dirs ...string) string {
		// containerd adds this one to every network.
		if !cni.HasProgram(dirs, "loopback") {
			return cmp.Or(network.MissingProgram(dirs), "loopback")
		}
		return network.MissingProgram(dirs)
	}
	if missing(configured...) == "" {
		return "", nil
	}
	for _, dir := range c.PluginDirs {
		if missing(dir) == "" {
			return dir, nil
		}
	}
	searched := slices.Compact(slices.Sorted(slices.Values(slices.Concat(configured, c.PluginDirs))))
	return "", fmt.Errorf("none of %s has all the CNI plugins that the network needs, such as %s; install them (apt install containernetworking-plugins)",
		strings.Join(searched, ", "), cmp.Or(missing(searched...), missing(configured...)))
}

// checkUnused refuses a subnet that would cut the machine off from a network that it is on.
func checkUnused(subnet netip.Prefix) error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			attached, err := netip.ParsePrefix(address.String())
			switch ours := link.Name == bridgeName; {
			case err != nil || !attached.Addr().Is4():
			case ours && attached.Masked() != subnet:
				return fmt.Errorf("the bridge %s is on %s; give that as -pod_cidr, or delete the bridge while no pod runs", link.Name, attached.Masked())
			case !ours && attached.Overlaps(subnet):
				return fmt.Errorf("the pod subnet %s overlaps %s on %s; choose another with -pod_cidr", subnet, attached, link.Name)
			}
		}
	}
	return nil
}
