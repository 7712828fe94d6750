package stats

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent/container"
	"podagent/agent/usage"
)

// surveyed runs test in virtual time, on a machine with one pod that only the runtime can see.
func surveyed(t *testing.T, test func(f *fixture, current func() *usage.Snapshot)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.write("proc", map[string]string{"stat": "cpu 1 0 1 0 0 0 0\nbtime 5\n", "meminfo": "MemTotal: 8 kB\nMemFree: 2 kB\n", "self/mountinfo": ""})
		f.runElsewhere(podOf(app))
		survey := f.Survey("box", "/")
		test(f, func() *usage.Snapshot {
			snapshot, err := survey.Current(t.Context())
			check(t, err)
			synctest.Wait()
			return snapshot
		})
	})
}

func (f *fixture) burn(id container.ID, spent time.Duration) {
	f.change(func() {
		used := f.usage[id]
		used.CPUTotal += spent
		f.usage[id] = used
	})
}

func TestSurveyHasCurrentRatesAfterAnyPause(t *testing.T) {
	surveyed(t, func(f *fixture, current func() *usage.Snapshot) {
		for range 2 {
			time.AfterFunc(100*time.Millisecond, func() { f.burn(app.ID, 125*time.Millisecond) })
			pod := current().Pods[0]
			expect(t, "the container's nanocores", pod.Containers[0].CPU.NanoCores, 250e6)
			expect(t, "the pod's nanocores", pod.CPU.NanoCores, 250e6)
			expect(t, "the pod's memory", pod.Memory.Usage, 2000)
			f.burn(app.ID, time.Hour)
			time.Sleep(time.Hour)
		}
	})
}

func TestSurveyNeverKeepsAFrequentCallerWaiting(t *testing.T) {
	surveyed(t, func(f *fixture, current func() *usage.Snapshot) {
		first := current()
		expect(t, "the machine's memory", first.Node.Memory.Usage, 6<<10)
		if current() != first {
			t.Error("a second call at once read again")
		}
		for _, age := range []time.Duration{time.Second, time.Second - headStart, time.Second - headStart, time.Second - headStart} {
			time.Sleep(time.Second)
			expect(t, "the age of the figures", time.Since(current().Pods[0].Time), age)
		}
		time.Sleep(2 * time.Second)
		expect(t, "the age after a longer pause", time.Since(current().Pods[0].Time), 0)
		reads := f.callsFor(app.ID)
		time.Sleep(time.Hour)
		expect(t, "readings while nobody asks", f.callsFor(app.ID), reads)
	})
}

func TestSurveyFollowsRestartsAndRemovals(t *testing.T) {
	surveyed(t, func(f *fixture, current func() *usage.Snapshot) {
		current()
		again := Process{ID: "c3c3", Name: app.Name, PID: 13, CreatedAt: time.Now()}
		time.Sleep(time.Second)
		f.change(func() {
			delete(f.usage, app.ID)
			f.listed, f.usage[again.ID] = []Pod{podOf(again)}, container.Usage{CPUTotal: 100 * time.Millisecond}
		})
		pod := current().Pods[0]
		expect(t, "the new run's nanocores", pod.Containers[0].CPU.NanoCores, 100e6)
		expect(t, "the pod's CPU time", pod.CPU.Total, 2100*time.Millisecond)
		f.change(func() { f.listed = nil })
		expect(t, "pods after the removal", len(current().Pods), 0)
	})
}

func TestSurveyLeavesOutWhatItCannotMeasure(t *testing.T) {
	surveyed(t, func(f *fixture, current func() *usage.Snapshot) {
		f.runElsewhere(Pod{PodIdentity: container.PodIdentity{UID: "other", Name: "other"}, Sandbox: helper})
		f.change(func() { f.hung = app.ID })
		got := current()
		expect(t, "measured and not, with one hung", []int{len(got.Pods), got.Unmeasured}, []int{1, 1})
		f.change(func() { f.hung, f.failure = "", errors.New("broken") })
		time.Sleep(2 * time.Second)
		got = current()
		expect(t, "measured and not, with all failing", []int{len(got.Pods), got.Unmeasured}, []int{0, 2})
	})
}
