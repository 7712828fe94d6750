package stats

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"

	"podagent/agent/container"
)

func TestAPodIsTheSumOfItsPartsWithOneNetwork(t *testing.T) {
	f := newFixture(t)
	f.runV2(sandbox, 1)
	f.runV2(app, 2)
	f.runV2(helper, 4)
	info := f.ofPod(podOf(app, helper))
	stats := newest(info)

	expect(t, "name", info.ContainerReference, cadvisor.ContainerReference{Id: "uid", Name: "/default/web"})
	expect(t, "parts", info.Subcontainers, []cadvisor.ContainerReference{
		{Id: "a1a1", Name: "/default/web/app"}, {Id: "b2b2", Name: "/default/web/helper"},
	})
	expect(t, "CPU", stats.Cpu.Usage.Total, 7*30e6)
	expect(t, "working set", stats.Memory.WorkingSet, 3*7000)
	expect(t, "written", stats.DiskIo.IoServiceBytes[0].Stats["Write"], 7*4096)
	expect(t, "received", stats.Network.RxBytes, 100)
	expect(t, "memory limit", info.Spec.Memory.Limit, 2*65536)
	expect(t, "CPU limit", info.Spec.Cpu, cadvisor.CpuSpec{Limit: 4, Quota: 100_000, Period: 100_000})
}

func TestOneUnlimitedContainerMakesAnUnlimitedPod(t *testing.T) {
	f := newFixture(t)
	for _, process := range []Process{sandbox, app, helper} {
		f.runV2(process, 1)
	}
	f.write(dirV2(helper), map[string]string{"memory.max": "max\n", "cpu.max": "max 100000\n"})
	spec := f.ofPod(podOf(app, helper)).Spec
	expect(t, "limits", spec.Memory.Limit+spec.Cpu.Quota, 0)
}

func TestAPodsCountersOutlastItsContainersAndSandbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		step := func(what string, pod Pod, work, received, running uint64) {
			t.Helper()
			time.Sleep(sampleInterval)
			stats := newest(f.ofPod(pod))
			expect(t, what,
				[]uint64{stats.Cpu.Usage.Total, stats.DiskIo.IoServiceBytes[0].Stats["Write"], stats.Network.RxBytes, stats.Memory.Usage},
				[]uint64{work * 30e6, work * 4096, received, running * 9000})
		}
		f.runV2(sandbox, 3)
		f.runV2(app, 10)
		step("at first", podOf(app), 13, 300, 2)
		f.remove(procDir(app))
		step("crashed, still listed", podOf(app), 13, 300, 1)
		step("crashed", podOf(), 13, 300, 1)
		f.runV2(helper, 2)
		step("restarted", podOf(helper), 15, 300, 2)
		step("seen through an old listing", podOf(app), 15, 300, 2)
		step("seen through a new one again", podOf(helper), 15, 300, 2)

		f.remove(procDir(sandbox))
		f.remove(procDir(helper))
		time.Sleep(sampleInterval)
		if _, err := f.Pod(t.Context(), podOf(), Query{}); !errors.Is(err, container.ErrNotRunning) {
			t.Errorf("with nothing running: error = %v", err)
		}
		replaced := podOf()
		replaced.Sandbox = Process{ID: "5b5b", PID: 20}
		f.runV2(replaced.Sandbox, 1)
		step("new sandbox", replaced, 16, 400, 1)
	})
}

func TestAPodCountsAllWorkOnceThroughRandomRestartsAndOutages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		f := newFixture(t)
		f.usage[sandbox.ID] = container.Usage{}
		running := make([]Process, 3)
		var done time.Duration
		for round := range 300 {
			for i, process := range running {
				if process.ID == "" || random.IntN(5) == 0 {
					delete(f.usage, process.ID)
					running[i].ID = container.ID(fmt.Sprint(round, "-", i))
				}
				work := time.Duration(random.IntN(1000))
				done += work
				f.usage[running[i].ID] = container.Usage{CPUTotal: f.usage[running[i].ID].CPUTotal + work}
			}
			time.Sleep(sampleInterval)
			if random.IntN(10) == 0 {
				f.failure = container.ErrUnavailable
				if _, err := f.Pod(t.Context(), podOf(running...), Query{}); !errors.Is(err, f.failure) {
					t.Fatalf("during an outage: error = %v", err)
				}
				f.failure = nil
			}
			expect(t, fmt.Sprint("CPU in round ", round), newest(f.ofPod(podOf(running...))).Cpu.Usage.Total, uint64(done))
		}
		if members := len(f.tracker.tracked[subject{pod: "uid"}].meter.(*podMeter).members); members > 1+2*len(running) {
			t.Errorf("%d members are remembered", members)
		}
	})
}
