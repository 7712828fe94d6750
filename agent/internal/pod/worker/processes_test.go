package worker

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
)

func TestAnExitIsUnseenOnlyWhileItsProcessIsShownAsRunning(t *testing.T) {
	applied := podspec.NewVersion(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}}}, nil, "")
	for name, test := range map[string]struct {
		change func(*container.Status)
		want   bool
	}{
		"as before":          {func(*container.Status) {}, true},
		"exited":             {func(s *container.Status) { s.State = container.StateExited }, false},
		"replaced":           {func(s *container.Status) { s.ID = "2" }, false},
		"restarted by hand":  {func(s *container.Status) { s.PID++ }, false},
		"dropped by an edit": {func(s *container.Status) { s.Name = "other" }, false},
	} {
		shown := container.Status{ID: "1", Meta: container.Meta{Name: "c"}, State: container.StateRunning, PID: 7}
		w := Worker{ended: []process{{shown.ID, shown.PID}}}
		test.change(&shown)
		if got := w.hasUnseenExit(status.Facts{Applied: applied, Observed: plan.Observed{Runs: []plan.Run{{Status: shown}}}}); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
