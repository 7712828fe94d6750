package worker

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/poddir"
	"podagent/agent/internal/pod/podspec"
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

func TestAClockSetBackALittleRevivesNoExpiredPod(t *testing.T) {
	spec := &corev1.Pod{Spec: corev1.PodSpec{ActiveDeadlineSeconds: new(int64(3600)), Containers: []corev1.Container{{Name: "app"}}}}
	expired := func(version *podspec.Version, count age) bool {
		now := time.Now()
		count.follow(version, plan.Observed{}, true, now)
		return plan.Decide(plan.Policy{}, plan.Desired{Version: version}, plan.Observed{}, now).Expired
	}

	stored := checkpoint{pod: &pod{dir: poddir.For(t.TempDir(), "uid"), secrets: &podspec.Redactor{}}}
	record := poddir.Record{Declaration: podspec.Declaration{Pod: spec}, StartTime: time.Now().Add(-40 * time.Minute), Expired: true}
	if err := stored.dir.Save(record); err != nil {
		t.Fatal(err)
	}
	if version, _, _ := stored.load(); !expired(version, age{}) {
		t.Error("it runs again after the clock was set back while the agent was away")
	}

	version := podspec.NewVersion(spec, nil, "")
	version.StartTime = time.Now().Add(-time.Hour + 30*time.Second).Round(0)
	count := age{start: version.StartTime, read: time.Now(), spent: time.Hour + time.Second}
	if !expired(version, count) {
		t.Error("it runs again after the clock was set back by half a minute")
	}
	if expired(version.WithRestart("again"), count) {
		t.Error("a restart does not begin the count again")
	}
}
