package workloads

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func cronAt(schedule string) func(*batchv1.CronJobSpec) {
	return func(s *batchv1.CronJobSpec) { s.Schedule = schedule }
}

func cronPolicy(policy batchv1.ConcurrencyPolicy) func(*batchv1.CronJobSpec) {
	return func(s *batchv1.CronJobSpec) { s.ConcurrencyPolicy = policy }
}

func TestCronTimes(t *testing.T) {
	for _, test := range []struct {
		schedule, zone, after string
		want                  []string
	}{
		{"30 2 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z", []string{"2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"}},
		{"30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z", []string{"2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"}},
		{"30 2 * * *", "Europe/Berlin", "2026-10-25T02:10:00+01:00", []string{"2026-10-26T02:30:00+01:00"}},
		{"0,30 2,3 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z", []string{"2026-03-29T03:00:00+02:00", "2026-03-29T03:30:00+02:00"}},
		{"30 * * * *", "Europe/Berlin", "2026-10-25T02:00:00+02:00", []string{"2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00"}},
		{"30 * * * *", "Europe/Berlin", "2026-03-29T01:40:00+01:00", []string{"2026-03-29T03:30:00+02:00"}},
		{"@daily", "America/Santiago", "2025-09-06T12:00:00Z", []string{"2025-09-07T01:00:00-03:00", "2025-09-08T00:00:00-03:00"}},
		{"0 9 * * 0", "Pacific/Apia", "2011-12-28T00:00:00Z", []string{"2012-01-01T09:00:00+14:00"}},
		{"0 12 * * *", "Europe/Berlin", "2040-12-30T12:00:00Z", []string{"2040-12-31T12:00:00+01:00", "2041-01-01T12:00:00+01:00"}},
		{"0 0 29 2 *", "America/New_York", "2026-01-01T00:00:00Z", []string{"2028-02-29T00:00:00-05:00"}},
		{"@every 90s", "UTC", "2026-01-01T00:00:00Z", []string{"2026-01-01T00:02:00Z", "2026-01-01T00:04:00Z"}},
		{"0 0 30 2 *", "Europe/Berlin", "2026-01-01T00:00:00Z", []string{"0001-01-01T00:00:00Z"}},
	} {
		schedule, err := cronParse(test.schedule, &test.zone)
		if err != nil {
			t.Fatal(err)
		}
		at := batchTime(test.after)
		for _, want := range test.want {
			at = schedule.next(at)
			batchEqual(t, test.schedule+" in "+test.zone, at, batchTime(want))
			batchEqual(t, "latest", schedule.latest(time.Unix(0, 0), at.Add(time.Second)), at)
		}
	}
}

func TestCronRunsOnceADayAllYear(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"} {
		for _, text := range []string{"30 2 * * *", "0 2 * * *", "45 1 * * *", "0 0 * * *", "30 23 * * *"} {
			schedule, err := cronParse(text, &zone)
			if err != nil {
				t.Fatal(err)
			}
			at := time.Date(2040, 1, 1, 0, 0, -1, 0, schedule.zone)
			for day := range 400 {
				at = schedule.next(at)
				batchEqual(t, text+" in "+zone, at.In(schedule.zone).Format(time.DateOnly), time.Date(2040, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
			}
		}
	}
}

func TestCronClock(t *testing.T) {
	// The first reading is when the CronJob is declared. Runs are counted after each later one.
	for name, test := range map[string]struct {
		clock []string
		runs  []int
	}{
		"nothing owed at first": {[]string{"2026-06-01T02:31", "2026-06-02T02:29", "2026-06-02T02:30"}, []int{0, 1}},
		"downtime":              {[]string{"2026-06-01T12:00", "2026-09-01T12:00", "2026-09-01T12:01"}, []int{1, 1}},
		"small step back":       {[]string{"2026-06-01T02:00", "2026-06-01T02:30", "2026-06-01T02:20", "2026-06-01T02:30"}, []int{1, 1, 1}},
		"boot in 1970":          {[]string{"2026-06-01T02:00", "2026-06-01T02:30", "1970-01-01T00:00", "2026-06-01T09:00", "2026-06-02T02:30"}, []int{1, 1, 1, 2}},
		"missed, then 1970":     {[]string{"2026-06-01T02:00", "1970-01-01T00:00", "2026-06-01T09:00"}, []int{0, 1}},
		"new, then 1970":        {[]string{"2026-06-01T08:00", "1970-01-01T00:00", "2026-06-01T09:00"}, []int{0, 0}},
		"declared in 1970":      {[]string{"1970-01-01T00:00", "2026-06-01T09:00", "2026-06-02T02:30"}, []int{0, 1}},
		"left in 1970":          {[]string{"2026-06-01T02:00", "1970-01-01T00:00", "1970-01-01T02:30"}, []int{0, 1}},
		"far ahead and back":    {[]string{"2026-06-01T02:00", "2026-06-01T02:30", "2999-01-01T00:00", "2026-06-01T02:00", "2026-06-01T03:00", "2026-06-02T02:30"}, []int{1, 2, 2, 2, 3}},
		"declared far ahead":    {[]string{"2099-01-01T00:00", "2026-06-01T09:00", "2026-06-02T02:30"}, []int{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := cronWorld(t, batchTime(test.clock[0]+":00Z"), func(s *batchv1.CronJobSpec) {
				s.Schedule, s.SuccessfulJobsHistoryLimit = "30 2 * * *", new(int32(0))
			})
			for i, runs := range test.runs {
				w.restart()
				w.jump(batchTime(test.clock[i+1] + ":00Z"))
				w.succeedAll()
				w.want(Scheduled, 0, runs)
			}
		})
	}
}

func TestCronIdleStepsStoreNothing(t *testing.T) {
	w := cronWorld(t, batchEpoch, cronAt("@daily"))
	before := w.stored(w.in.State)
	for range 100 {
		w.jump(w.out.Review)
	}
	batchEqual(t, "state", w.stored(w.in.State), before)
	batchEqual(t, "next", w.out.Status.NextScheduleTime, batchTime("2026-06-02T00:00:00Z"))
}

func TestCronConcurrency(t *testing.T) {
	for policy, want := range map[batchv1.ConcurrencyPolicy]struct {
		live, started int
		event         string
	}{"Allow": {10, 10, "TooManyActiveJobs"}, "Forbid": {1, 1, "JobStarted"}, "Replace": {1, 12, "JobReplaced"}} {
		w := cronWorld(t, batchEpoch, cronPolicy(policy))
		for range 12 {
			w.pass(time.Minute)
		}
		w.want(Scheduled, want.live, want.started)
		batchEqual(t, want.event, slices.Contains(w.events, want.event), true)
		batchEqual(t, "name", w.started[0].Name, "tick-29671921-0")
	}
}

func TestCronStartingDeadline(t *testing.T) {
	for deadline, started := range map[int64]int{29: 1, 30: 2} {
		w := cronWorld(t, batchEpoch, func(s *batchv1.CronJobSpec) { s.ConcurrencyPolicy, s.StartingDeadlineSeconds = "Forbid", &deadline })
		w.pass(30 * time.Second)
		w.pass(5 * time.Minute)
		w.pass(30 * time.Second)
		w.succeedAll()
		w.want(Scheduled, 0, started)
	}
}

func TestCronEdits(t *testing.T) {
	w := cronWorld(t, batchEpoch, cronAt("@yearly"))
	w.pass(time.Hour)
	w.editCron(cronAt("* * * * *"))
	w.want(Scheduled, 0, 0)
	w.editCron(func(s *batchv1.CronJobSpec) { s.Suspend = new(true) })
	w.pass(time.Hour)
	w.want(Suspended, 0, 0)
	w.editCron(func(s *batchv1.CronJobSpec) { s.Suspend = nil })
	w.want(Scheduled, 1, 1)
	for _, bad := range []string{"TZ=UTC", "61 * * * *", ""} {
		w.editCron(cronAt(bad))
		w.want(Failed, 1, 1)
	}
}

func TestCronJobKeepsItsTemplate(t *testing.T) {
	w := cronWorld(t, batchEpoch, cronPolicy("Forbid"))
	w.setConfig("old")
	old := w.in.Config
	w.pass(time.Minute)
	w.exit(corev1.PodFailed)
	w.in.Config = nil
	w.editCron(func(s *batchv1.CronJobSpec) {
		s.JobTemplate.Spec.Template.Spec.Containers[0] = corev1.Container{Name: "c", Image: "work:2"}
	})
	w.restart()
	w.pass(10 * time.Second)
	retry := w.live()[0]
	batchEqual(t, "retry", []any{retry.Object.Spec.Containers[0].Image, retry.Config.Equal(old)}, []any{"work:1", true})

	retry.Problem.Reason, retry.Problem.Failing = "ErrImagePull", true
	w.pass(time.Minute)
	batchEqual(t, "the stuck job", w.out.Status.Jobs[0].Reason, "Superseded")
	batchEqual(t, "the next job", w.live()[0].Object.Spec.Containers[0].Image, "work:2")
}

func TestCronHistory(t *testing.T) {
	w := cronWorld(t, batchEpoch, func(s *batchv1.CronJobSpec) { s.JobTemplate.Spec.BackoffLimit = new(int32(0)) })
	for i := range 10 {
		w.pass(time.Minute)
		w.exit([]corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}[i%2])
	}
	for range 2 {
		status := w.out.Status
		batchEqual(t, "kept", []int{status.Succeeded, status.Failed, len(w.in.Pods), len(w.started)}, []int{3, 1, 4, 10})
		batchEqual(t, "last", status.LastScheduleTime, batchTime("2026-06-01T12:10:00Z"))
		batchEqual(t, "reason", status.Reason, "BackoffLimitExceeded")
		w.in.State = State{}
		w.settle()
	}
}
