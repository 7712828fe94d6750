package dockertools

import (
	"maps"
	"slices"
	"strings"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/versions"
)

const (
	podInterface = "eth0"
	// Engines that have this option take an interface's sysctls in it. From 28
	// they make the interface after the others are set, and take them nowhere else.
	endpointSysctls      = "com.docker.network.endpoint.sysctls"
	endpointSysctlsSince = "1.46"
)

// inVersion puts the sysctls of the pod's interface where that API version wants them.
func (b createRequest) inVersion(api string) (*dockercontainer.HostConfig, *network.NetworkingConfig) {
	if versions.LessThan(api, endpointSysctlsSince) {
		return b.host, nil
	}
	host := *b.host
	host.Sysctls = maps.Clone(host.Sysctls)
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(host.Sysctls)) {
		// As in net.ipv4.conf.eth0.rp_filter.
		if parts := strings.Split(name, "."); len(parts) == 5 && parts[0] == "net" && parts[3] == podInterface {
			parts[3] = "IFNAME"
			settings = append(settings, strings.Join(parts, ".")+"="+host.Sysctls[name])
			delete(host.Sysctls, name)
		}
	}
	if settings == nil {
		return b.host, nil
	}
	return &host, &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{
		string(host.NetworkMode): {DriverOpts: map[string]string{endpointSysctls: strings.Join(settings, ",")}},
	}}
}
