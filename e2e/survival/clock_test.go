//go:build e2e

package survival

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

type workload struct {
	Name, Phase, Reason string
	Jobs                []workload
	NextScheduleTime    time.Time
}

func (r rig) workload(name string) workload {
	r.Helper()
	var list struct{ Items []workload }
	r.Must(json.Unmarshal([]byte(r.Get("/workloads")), &list))
	for _, item := range list.Items {
		if item.Name == name {
			return item
		}
	}
	return workload{}
}

func (r rig) job(name string, deadline int) string {
	return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {activeDeadlineSeconds: %d, template: {spec: %s}}}\n",
		name, deadline, r.podSpec("restartPolicy: Never,", "args: [sleep]"))
}

func (r rig) limited(name string, deadline int) string {
	return r.podWith(name, fmt.Sprintf("activeDeadlineSeconds: %d,", deadline), "args: [sleep]")
}

func expired(status corev1.PodStatus) bool {
	return status.Phase == corev1.PodFailed && status.Reason == "DeadlineExceeded"
}

func TestClockJumps(t *testing.T) {
	t.Parallel()
	binary := buildShifted(t)
	for direction, years := range map[string]int{"forward": 10, "back": -10} {
		for name, test := range map[string]func(r rig, c *clock, jump func()){"pods": podsThroughAJump, "workloads": workloadsThroughAJump} {
			t.Run(name+" "+direction, func(t *testing.T) {
				r := newRig(t)
				c := r.useClock(binary)
				// Far from midnight, at which the CronJob runs.
				c.set(time.Date(2040, time.June, 1, 12, 0, 0, 0, time.UTC))
				r.Start()
				test(r, c, func() { c.set(c.now().AddDate(years, 0, 0)) })
			})
		}
	}
}

func podsThroughAJump(r rig, c *clock, jump func()) {
	r.Post(r.limited("ended", 1) + r.podWith("looper", "", `args: [exit, "1"]`))
	r.Apply(r.limited("patient", 3600) + r.podWith("probed", "", `args: [touch, /tmp/ready, "--", serve],
		readinessProbe: {httpGet: {path: /readyz, port: 8080}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 1}`))
	r.Await("ended", "expires", expired)
	undisturbed, certificate := r.witness("patient", "probed"), r.certificate()
	restarts := func() int32 { return r.Status("looper").ContainerStatuses[0].RestartCount }
	r.Post(r.limited("brief", 8))
	r.Await("brief", "has its start time", func(status corev1.PodStatus) bool { return status.StartTime != nil })

	// A new back-off begins, so that the waits stay short.
	began := time.Now()
	r.Post(r.podWith("looper", "", `args: [exit, "2"]`))
	before := restarts()
	r.Eventually("the container backs off", func() bool { return restarts() >= before+2 })
	jump()
	r.Eventually("the back-off ends", func() bool { return restarts() >= before+4 })
	r.Await("brief", "expires", expired)
	// Its nth restart follows waits of 2^(n-1)-1 seconds in all. The edit and a start under way count too.
	if count, passed := restarts()-before-2, time.Since(began); time.Second<<(count-1)-time.Second > passed {
		r.Errorf("%d restarts in %v is faster than the back-off allows", count, passed)
	}

	for _, step := range []struct {
		command string
		ready   bool
	}{{"rm", false}, {"touch", true}} {
		r.Call(http.StatusOK, "POST", "/run/probed/app?cmd=/demo+"+step.command+"+/tmp/ready", "")
		r.Await("probed", "follows its probe", func(status corev1.PodStatus) bool { return status.ContainerStatuses[0].Ready == step.ready })
	}
	check := func() {
		r.Helper()
		// A new label makes each pod's worker look at the clock.
		r.Post(strings.ReplaceAll(r.limited("patient", 3600)+r.limited("ended", 1), "metadata: {", fmt.Sprintf(`metadata: {labels: {year: "%d"}, `, c.now().Year())))
		r.verifyCertificate(certificate, "localhost", c.now())
		for _, pod := range []string{"patient", "ended"} {
			r.Await(pod, "has its start time on the new clock", func(status corev1.PodStatus) bool {
				return status.StartTime != nil && c.now().Sub(status.StartTime.Time).Abs() < time.Hour
			})
		}
		if status := r.Status("ended"); !expired(status) {
			r.Errorf("a pod whose time was up is now %s", status.Phase)
		}
		r.AwaitReady("patient")
		undisturbed()
	}
	check()
	// A machine with no clock battery starts in the past.
	r.Stop()
	c.set(time.Date(1970, time.January, 2, 0, 0, 0, 0, time.UTC))
	r.Start()
	check()
}

func workloadsThroughAJump(r rig, c *clock, jump func()) {
	r.Apply(r.deployment("web", "one"))
	nightly := fmt.Sprintf(
		"---\n{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: '0 0 * * *', timeZone: UTC, jobTemplate: {spec: {template: {spec: %s}}}}}\n",
		r.podSpec("restartPolicy: Never,", "args: [echo]"))
	r.Post(r.job("patient", 3600) + nightly)
	// A write to it makes its controller look at the clock, which that otherwise does once a minute.
	nudge := func() {
		r.Post(strings.Replace(nightly, "metadata: {", fmt.Sprintf(`metadata: {labels: {at: "%d"}, `, c.now().Unix()), 1))
	}
	r.Eventually("the job runs", func() bool {
		found := r.containers("patient")
		return len(found) == 2 && found[0].State == "running" && found[1].State == "running"
	})
	undisturbed, declared := r.witness("patient"), c.now()
	r.Post(r.job("brief", 4) + strings.Replace(r.deployment("web", "two"), "spec: {", "spec: {minReadySeconds: 3, ", 1))
	r.Eventually("the rollout has begun", func() bool { return len(r.containers("web")) > 2 })

	jump()
	nudge()
	r.Apply(strings.Replace(r.deployment("web", "two"), "spec: {", "spec: {minReadySeconds: 3, ", 1))
	r.Eventually("the short deadline passes", func() bool { return r.workload("brief").Reason == "DeadlineExceeded" })
	// Years of missed runs are made up for by one, and going back owes none.
	owed := 0
	if c.now().After(declared) {
		owed = 1
	}
	awaitRuns := func(count int) {
		r.Helper()
		r.Eventually(fmt.Sprintf("the CronJob has run %d times and is due within a day", count), func() bool {
			cron := r.workload("nightly")
			wait := cron.NextScheduleTime.Sub(c.now())
			return len(cron.Jobs) == count && (count == 0 || cron.Jobs[count-1].Phase == "Complete") && 0 < wait && wait <= 24*time.Hour
		})
	}
	awaitRuns(owed)
	undisturbed()
	if events := r.Get("/events"); strings.Contains(events, "ProgressDeadlineExceeded") {
		r.Errorf("the jump failed the rollout: %s", events)
	}

	c.set(r.workload("nightly").NextScheduleTime.Add(-2 * time.Second))
	nudge()
	awaitRuns(owed + 1)
}
