package critools

import (
	"net/netip"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/internal/runtimes/capabilities"
	"podagent/internal/runtimes/cni"
)

func TestCededNetwork(t *testing.T) {
	given, configured := netip.MustParsePrefix("10.1.0.0/24"), netip.MustParsePrefix("10.2.0.0/24")
	f, r := startFake(t, Options{PodCIDR: given})
	for network, want := range map[string]capabilities.CededNetwork{
		string(cni.Own()): {},
		`{"type":"bridge","ipMasq":true,"ipam":{"subnet":"10.2.0.0/24"}}`: {Foreign: true, Subnet: configured, Masquerade: true},
		`{"type":"macvlan","ipam":{"type":"dhcp"}}`:                       {Foreign: true, Subnet: given},
	} {
		f.configure("", network)
		if got := must(r.CededNetwork(t.Context()))(t); got != want {
			t.Errorf("%s: got %+v, want %+v", network, got, want)
		}
	}
	f.configure("", "")
	f.edit(func() {
		f.status.Status = &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{{Type: runtimeapi.NetworkReady}}}
	})
	if got := must(r.CededNetwork(t.Context()))(t); !got.Foreign {
		t.Errorf("with no network: %+v", got)
	}
}

func TestSystemImage(t *testing.T) {
	f, r := startFake(t, Options{})
	f.configure(`{"sandboxImage":"registry.test/pause:3"}`, "")
	if got := must(r.SystemImage(t.Context()))(t); got != "registry.test/pause:3" {
		t.Errorf("got %s", got)
	}
}
