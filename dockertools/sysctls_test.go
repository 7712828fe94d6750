package dockertools

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

func TestInterfaceSysctlsGoWhereTheEngineTakesThem(t *testing.T) {
	b := sandboxRequest(testOwner, sandboxBase{networkID: "pods"}, container.SandboxConfig{Sysctls: []corev1.Sysctl{
		{Name: "net.ipv4.conf.all.rp_filter", Value: "0"}, {Name: "net/ipv4/conf/eth0/rp_filter", Value: "2"}, {Name: "net.ipv6.neigh.eth0.app_solicit", Value: "1"},
	}})
	host, networks := b.inVersion("1.51")
	if !maps.Equal(host.Sysctls, map[string]string{"net.ipv4.conf.all.rp_filter": "0"}) {
		t.Errorf("the host's part has %v", host.Sysctls)
	}
	if got := networks.EndpointsConfig["pods"].DriverOpts[endpointSysctls]; got != "net.ipv4.conf.IFNAME.rp_filter=2,net.ipv6.neigh.IFNAME.app_solicit=1" {
		t.Errorf("the endpoint has %q", got)
	}
	if host, networks = b.inVersion("1.45"); len(host.Sysctls) != 3 || networks != nil {
		t.Errorf("an older engine gets %v and %v", host.Sysctls, networks)
	}
}
