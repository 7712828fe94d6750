package endpoints

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
)

func TestOnlyTheirOwnPodsConcernServices(t *testing.T) {
	report := func(name, app string) *status.Report {
		return &status.Report{PodIdentity: container.PodIdentity{Name: name}, Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}}}
	}
	web, other, gateway := report("p", "web"), report("p", "other"), report(podspec.GatewayName("web"), "")
	addressed := report("p", "other")
	addressed.Observed.Sandboxes = []container.SandboxStatus{{ID: "s", State: container.StateRunning, IP: "10.0.0.2"}}
	var tracker Tracker
	if !tracker.concerns(other, other) {
		t.Error("a report is passed over while the Services are not known")
	}
	tracker.selecting.Store(&[]*corev1.Service{{Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}}})
	for name, c := range map[string]struct {
		before, after *status.Report
		want          bool
	}{
		"selected": {web, web, true}, "joins": {other, web, true}, "leaves": {web, other, true}, "gateway": {gateway, gateway, true},
		"new address": {other, addressed, true}, "same address": {addressed, addressed, false}, "unselected": {other, other, false},
	} {
		if got := tracker.concerns(c.before, c.after); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
