package endpoints

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/events"
	"podagent/agent/internal/network"
	"podagent/agent/internal/network/fakenet"
	"podagent/agent/internal/network/ports"
	"podagent/agent/internal/pod/status"
)

// The network is woken when a pod's backend differs.
func TestWhatOfAReportConcernsTheNetwork(t *testing.T) {
	runtime := fakenet.Wrap(fake.New())
	manager, err := network.New(network.Config{
		Host: runtime.NetworkHost(), RootDir: t.TempDir(), Events: events.NewRecorder("node", func() {}), Ports: ports.NewChecker(runtime, false),
	})
	if err != nil {
		t.Fatal(err)
	}
	tracker, object := Tracker{Network: manager}, &corev1.Pod{}
	report := func(edit func(*status.Report)) *status.Report {
		r := &status.Report{PodIdentity: container.PodIdentity{UID: "p"}, Object: object}
		r.Observed.Sandboxes = []container.SandboxStatus{{ID: "s", State: container.StateRunning, IP: "10.0.0.4"}}
		edit(r)
		return r
	}
	before := tracker.backend(report(func(*status.Report) {}))
	for name, test := range map[string]struct {
		edit func(*status.Report)
		want bool
	}{
		"a problem":       {func(r *status.Report) { r.Problem.Message = "slow" }, false},
		"readiness":       {func(r *status.Report) { r.Ready = true }, true},
		"another version": {func(r *status.Report) { r.Object = &corev1.Pod{} }, true},
		"another address": {func(r *status.Report) { r.Observed.Sandboxes[0].IP = "10.0.0.5" }, true},
		"another process": {func(r *status.Report) { r.Observed.Sandboxes[0].PID++ }, true},
		"no sandbox":      {func(r *status.Report) { r.Observed.Sandboxes = nil }, true},
	} {
		if got := tracker.backend(report(test.edit)) != before; got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}

	manager.Hold("p", netip.MustParseAddr("10.0.0.9"))
	unseen := report(func(r *status.Report) { r.Observation, r.Observed.Sandboxes = status.Unreachable, nil })
	if got := tracker.backend(unseen).Sandbox.IP; got != "10.0.0.9" {
		t.Errorf("a pod that the runtime fails to show is at %q; want its stored address", got)
	}
}
