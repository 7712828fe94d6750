package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"podagent/internal/runtimes/cni"
	"podagent/internal/runtimes/containerdconfig"
)

const networkFile = "10-pods.conflist"

// PackagedPluginDirs is where the plugins' own release, Debian and Fedora put them.
var PackagedPluginDirs = []string{"/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"}

// podNetwork is the network that containerd will use.
type podNetwork struct {
	*cni.Network
	path string
	// isNew says that the file is yet to be written.
	isNew bool
	// pluginDir is set unless containerd finds the plugins as it is.
	pluginDir string
	// links are those that the agent's own network lacks.
	links []link
}

func (c Containerd) planNetwork(config containerdconfig.CNI) (podNetwork, error) {
	network, err := existingNetwork(config)
	if err != nil {
		return network, err
	}
	if network.path == "" {
		network = podNetwork{Network: cni.Parse(string(cni.Own())), path: filepath.Join(config.ConfDir, networkFile), isNew: true}
	}
	switch dirs := config.PluginDirs(); {
	case network.Network == nil:
		// A template's plugins are not known before it is filled in.
	case network.IsOwn():
		if len(dirs) == 0 {
			network.pluginDir, dirs = PackagedPluginDirs[0], PackagedPluginDirs[:1]
		}
		network.links = missingLinks(c.Program, dirs)
	case c.Subnet.IsValid() && c.Subnet != network.Subnet():
		err = fmt.Errorf("the pod network in %s is not on %s; leave out -pod_cidr, or remove that file while no pod runs", network.path, c.Subnet)
	default:
		network.pluginDir, err = c.findPlugins(network.Network, dirs)
	}
	return network, err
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
		if !cni.HasProgram(dirs, cni.Loopback) {
			return cmp.Or(network.MissingProgram(dirs), cni.Loopback)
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
