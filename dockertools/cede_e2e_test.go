//go:build e2e

package dockertools_test

import (
	"testing"

	"podagent/dockertools"
)

func TestTheEnginesNetworkLastsOnlyWhileItIsUsed(t *testing.T) {
	t.Parallel()
	a := newAgent(t, dockertools.Options{})
	wantNetworks := func(when string, want int) {
		t.Helper()
		if got := a.networks(); len(got) != want {
			t.Errorf("%s there are the networks %v", when, got)
		}
	}
	must(t, errorOf(a.CededNetwork(t.Context())))
	image, err := a.SystemImage(t.Context())
	must(t, err)
	must(t, errorOf(a.ImageStatus(t.Context(), image)))
	addressed, onHost := webSandbox, webSandbox
	addressed.Meta.Network, onHost.Namespaces.HostNetwork = "10.99.0.7", true
	must(t, errorOf(a.RunPod(t.Context(), addressed)))
	must(t, errorOf(a.RunPod(t.Context(), onHost)))
	wantNetworks("before any sandbox needs one", 0)

	old := a.runPod()
	must(t, a.ReleaseNetwork(t.Context(), nil))
	wantNetworks("while a sandbox uses one", 1)
	must(t, a.KillPod(t.Context(), old))
	must(t, a.ReleaseNetwork(t.Context(), nil))
	wantNetworks("once it has stopped", 0)
	must(t, a.RemovePod(t.Context(), old))
}
