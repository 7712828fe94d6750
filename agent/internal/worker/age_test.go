package worker

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
)

func TestAgeOfAPodThatIsFoundAgain(t *testing.T) {
	const year = 365 * 24 * time.Hour
	now := time.Now()
	for name, test := range map[string]struct {
		state       container.State
		expired     bool
		found, want time.Duration
	}{
		"within its time":       {container.StateRunning, false, time.Minute, time.Minute},
		"downtime counts":       {container.StateRunning, false, 48 * time.Hour, 48 * time.Hour},
		"clock set forward":     {container.StateRunning, false, year, 0},
		"clock set back":        {container.StateRunning, false, -year, 0},
		"ended long ago":        {container.StateExited, true, year, year},
		"ended, clock set back": {container.StateExited, true, -year, time.Hour},
	} {
		version := podspec.NewVersion(&corev1.Pod{Spec: corev1.PodSpec{ActiveDeadlineSeconds: new(int64(3600)), Containers: []corev1.Container{{Name: "app"}}}}, nil, "")
		version.StartTime = now.Add(-test.found).Round(0)
		var run plan.Run
		run.Name, run.State = "app", test.state
		new(age).follow(version, plan.Observed{Runs: []plan.Run{run}}, test.expired, now)
		if got := now.Sub(version.StartTime); got != test.want {
			t.Errorf("%s: its age is %v; want %v", name, got, test.want)
		}
	}
}
