package critools

import (
	"strings"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
)

func TestImageIDsGoBackAsTheyCame(t *testing.T) {
	f, r := startFake(t, Options{})
	hex := strings.Repeat("5a", 32)
	for ref, want := range map[string]string{hex: hex, "sha256:" + hex: "sha256:" + hex, "db": "docker.io/library/db:latest"} {
		wantError(t, failure(r.ImageStatus(t.Context(), ref)), container.ErrNotFound, "")
		sent := f.sent("ImageStatus")
		if got := sent[len(sent)-1].(*runtimeapi.ImageStatusRequest).Image.Image; got != want {
			t.Errorf("%s is sent as %s", ref, got)
		}
	}
}

func TestSandboxWithoutAProcess(t *testing.T) {
	f, r := startFake(t, Options{})
	const spec = `"runtimeSpec":{"ociVersion":"1.2.0","linux":{"namespaces":[{"type":"ipc","path":"/run/ipcns/a"},{"type":"network","path":"/run/netns/a"}]}}`
	f.edit(func() { f.sandboxInfo = `{"pid":0,` + spec + `}` })
	id := must(r.RunPod(t.Context(), webConfig()))(t)
	if got := must(r.SandboxStatus(t.Context(), id))(t); got.NetworkNamespace != "" {
		t.Errorf("a sandbox whose process has ended has the namespace %s", got.NetworkNamespace)
	}
	f.edit(func() { f.sandboxInfo = `{` + spec + `}` })
	if got := must(r.SandboxStatus(t.Context(), id))(t); got.PID != 0 || got.NetworkNamespace != "/run/netns/a" {
		t.Errorf("got %+v", got)
	}

	stream := subscribe(t, r)
	awaitEvent(t, stream, id, func() bool { return true })
	if stream.polled() > 0 {
		t.Error("the runtime is polled for a sandbox that cannot die")
	}
	check(t, r.KillPod(t.Context(), id))
	awaitEvent(t, stream, id, func() bool { return must(r.SandboxStatus(t.Context(), id))(t).State == container.StateExited })
}

func TestTrafficOfANamespace(t *testing.T) {
	got := parseTraffic(`Inter-|   Receive                                                |  Transmit
 face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets errs drop fifo colls carrier compressed
    lo:      9 9 9 9 9 9 9 9 9 9 9 9 9 9 9 9
  eth0:12345678 2 3 4 0 0 0 0 5 6 7 8 0 0 0 0
`)
	want := container.InterfaceUsage{Name: "eth0", RxBytes: 12345678, RxPackets: 2, RxErrors: 3, RxDropped: 4, TxBytes: 5, TxPackets: 6, TxErrors: 7, TxDropped: 8}
	if len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
}
