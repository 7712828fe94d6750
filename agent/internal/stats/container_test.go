package stats

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"

	"podagent/agent/container"
)

func disk(device string, major, read, write uint64) cadvisor.PerDiskStats {
	return cadvisor.PerDiskStats{Device: device, Major: major, Stats: map[string]uint64{"Read": read, "Write": write, "Total": read + write}}
}

func TestBothCgroupVersionsGiveTheSameAnswer(t *testing.T) {
	for version, run := range map[string]func(*fixture){
		"v1": func(f *fixture) { f.runV1(app) },
		"v2": func(f *fixture) { f.runV2(app, 1) },
		"v2 with an init system inside": func(f *fixture) {
			f.runV2(app, 1)
			f.write(procDir(app), map[string]string{"cgroup": "0::/system.slice/docker-a1a1.scope/init.scope\n"})
		},
		"v2 with only a subtree mounted": func(f *fixture) {
			f.runV2(app, 1)
			f.write("proc/self", map[string]string{"mountinfo": strings.Replace(mountsV2, " / ", " /outer ", 1)})
			f.write(procDir(app), map[string]string{"cgroup": "0::/outer/system.slice/docker-a1a1.scope\n"})
		},
	} {
		t.Run(version, func(t *testing.T) {
			f := newFixture(t)
			run(f)
			f.nameDisk("8:0", "sda")
			got := f.ofApp(Query{})

			faults := cadvisor.MemoryStatsMemoryData{Pgfault: 11, Pgmajfault: 1}
			eth0 := cadvisor.InterfaceStats{
				Name: "eth0", RxBytes: 100, RxPackets: 2, RxErrors: 3, RxDropped: 4, TxBytes: 5, TxPackets: 6, TxErrors: 7, TxDropped: 8,
			}
			expect(t, "answer", got, &cadvisor.ContainerInfo{
				ContainerReference: cadvisor.ContainerReference{Id: "a1a1", Name: "/default/web/app"},
				Spec: cadvisor.ContainerSpec{
					CreationTime: app.CreatedAt,
					HasCpu:       true, HasMemory: true, HasNetwork: true, HasDiskIo: true,
					Cpu:    cadvisor.CpuSpec{Limit: 2, Quota: 25000, Period: 50000},
					Memory: cadvisor.MemorySpec{Limit: 65536},
				},
				Stats: []*cadvisor.ContainerStats{{
					Timestamp: newest(got).Timestamp,
					Cpu: &cadvisor.CpuStats{
						Usage: cadvisor.CpuUsage{Total: 30e6, User: 20e6, System: 10e6},
						CFS:   cadvisor.CpuCFS{Periods: 7, ThrottledPeriods: 3, ThrottledTime: 9000},
					},
					Memory: &cadvisor.MemoryStats{
						Usage: 9000, MaxUsage: 9500, WorkingSet: 7000, RSS: 5000, Cache: 3000, Swap: 40, MappedFile: 700, Failcnt: 6,
						TotalActiveFile: 1000, TotalInactiveFile: 2000, ContainerData: faults, HierarchicalData: faults,
					},
					Network: &cadvisor.NetworkStats{InterfaceStats: eth0, Interfaces: []cadvisor.InterfaceStats{{Name: "erspan0"}, eth0}},
					DiskIo: &cadvisor.DiskIoStats{
						IoServiceBytes: []cadvisor.PerDiskStats{disk("/dev/sda", 8, 512, 4096)},
						IoServiced:     []cadvisor.PerDiskStats{disk("/dev/sda", 8, 1, 2)},
					},
				}},
			})
			expect(t, "calls to the runtime", f.callsFor(app.ID), 0)
		})
	}
}

func TestWhatTheKernelDoesNotCountIsLeftOut(t *testing.T) {
	for version, run := range map[string]func(*fixture){
		"v1": func(f *fixture) {
			f.runV1(app)
			f.write(procDir(app), map[string]string{"cgroup": "7:blkio:/\n4:memory:/elsewhere\n2:cpuacct:/docker/a1a1\n"})
		},
		"v2": func(f *fixture) {
			f.runV2(app, 1)
			for _, file := range []string{"memory.stat", "memory.current", "io.stat"} {
				f.remove(dirV2(app) + "/" + file)
			}
		},
	} {
		f := newFixture(t)
		run(f)
		info := f.ofApp(Query{})
		if stats := newest(info); info.Spec.HasMemory || info.Spec.HasDiskIo || stats.Memory != nil || stats.DiskIo != nil || stats.Cpu.Usage.Total != 30e6 {
			t.Errorf("%s: spec %+v, stats %+v", version, info.Spec, stats)
		}
	}
}

func TestProcessesStandInForABlkioCgroupThatCountsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.runV1(app)
		f.write("sys/fs/cgroup/blkio/docker/a1a1", map[string]string{
			"blkio.throttle.io_service_bytes_recursive": "Total 0\n",
			"blkio.throttle.io_serviced_recursive":      "Total 0\n",
			"cgroup.procs":                              "11\n99\n",
		})
		expect(t, "disks while no process may be read", f.ofApp(Query{}).Spec.HasDiskIo, false)

		want := &cadvisor.DiskIoStats{IoServiceBytes: []cadvisor.PerDiskStats{disk("all", 0, 11, 22)}}
		f.write("proc", map[string]string{"11/io": "rchar: 9\nread_bytes: 1\nwrite_bytes: 2\n", "99/io": "read_bytes: 10\nwrite_bytes: 20\n"})
		time.Sleep(sampleInterval)
		expect(t, "disks", newest(f.ofApp(Query{})).DiskIo, want)
		f.remove("proc/99")
		time.Sleep(sampleInterval)
		expect(t, "disks after a process left", newest(f.ofApp(Query{})).DiskIo, want)
	})
}

func TestCPUSharesAreTheRequestsWhateverTheWeight(t *testing.T) {
	for _, c := range []struct {
		name, weight string
		asked, want  uint64
	}{
		{"100m on an older runc", "4", 102, 102},
		{"100m on a newer runc", "17", 102, 102},
		{"10m on an older runc", "1", 10, 10},
		{"no request", "100", 0, 1024},
		{"changed behind the agent's back", "50", 102, 512},
		{"no cpu controller", "", 102, 0},
	} {
		f, process := newFixture(t), app
		process.CPUShares = c.asked
		f.runV2(sandbox, 1)
		f.runV2(process, 1)
		f.write(dirV2(process), map[string]string{"cpu.weight": c.weight})
		info, err := f.Container(t.Context(), podOf(process), process.Name, Query{})
		check(t, err)
		expect(t, c.name, info.Spec.Cpu.Limit, c.want)
		expect(t, c.name+", of the pod", f.ofPod(podOf(process)).Spec.Cpu.Limit, c.want)
	}
}

func TestAPodOnTheHostsNetworkHasTheMachinesInterfaces(t *testing.T) {
	f := newFixture(t)
	f.boot()
	for _, process := range []Process{sandbox, app} {
		f.runV2(process, 1)
		f.write(procDir(process), map[string]string{"net/dev": hostNetDev()})
	}
	want := newest(f.ofMachine()).Network
	expect(t, "the container's", newest(f.ofApp(Query{})).Network, want)
	expect(t, "the pod's", newest(f.ofPod(podOf(app))).Network, want)
}

func TestNoLimitIsZero(t *testing.T) {
	f := newFixture(t)
	f.runV2(app, 1)
	f.write(dirV2(app), map[string]string{"memory.max": "max\n", "cpu.max": "max 100000\n"})
	spec := f.ofApp(Query{}).Spec
	expect(t, "v2 limits", spec.Memory.Limit+spec.Cpu.Quota, 0)

	f = newFixture(t)
	f.runV1(app)
	f.write("sys/fs/cgroup", map[string]string{
		"memory/elsewhere/docker/a1a1/memory.limit_in_bytes": "9223372036854771712\n",
		"cpu/docker/a1a1/cpu.cfs_quota_us":                   "-1\n",
	})
	spec = f.ofApp(Query{}).Spec
	expect(t, "v1 limits", spec.Memory.Limit+spec.Cpu.Quota, 0)
}

func TestTheRuntimeStandsInForACgroupOutOfReach(t *testing.T) {
	inCgroup := func(content string) func(*fixture) {
		return func(f *fixture) { f.write(procDir(app), map[string]string{"cgroup": content}) }
	}
	for name, spoil := range map[string]func(*fixture){
		"no such process":        func(f *fixture) { f.remove(procDir(app)) },
		"someone else's process": inCgroup("0::/system.slice/docker-b2b2.scope\n"),
		"a longer ID":            func(f *fixture) { f.runV2(Process{ID: "ffa1a1", PID: app.PID}, 1) },
		"outside the namespace":  inCgroup("0::/../cgroup/system.slice/docker-a1a1.scope\n"),
		"not mounted":            func(f *fixture) { f.write("proc/self", map[string]string{"mountinfo": ""}) },
		"no v2 directory":        func(f *fixture) { f.remove(dirV2(app)) },
		"no v1 directory":        func(f *fixture) { f.runV1(app); f.remove("sys/fs/cgroup/memory") },
		"garbage":                func(f *fixture) { f.write(dirV2(app), map[string]string{"cpu.stat": "usage_usec lots\n"}) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.runV2(app, 1)
			f.runV2(helper, 1)
			spoil(f)
			f.usage[sandbox.ID] = container.Usage{Interfaces: []container.InterfaceUsage{{Name: "eth0", RxBytes: 77}}}
			f.usage[app.ID] = container.Usage{
				CPUTotal: 3, CPUUser: 2, CPUSystem: 1, MemoryUsage: 50, MemoryWorkingSet: 40, MemoryLimit: 60, DiskReadBytes: 5, DiskWriteBytes: 6,
			}
			info := f.ofApp(Query{})
			stats := newest(info)
			expect(t, "CPU", stats.Cpu.Usage, cadvisor.CpuUsage{Total: 3, User: 2, System: 1})
			expect(t, "memory", stats.Memory, &cadvisor.MemoryStats{Usage: 50, WorkingSet: 40})
			expect(t, "limit", info.Spec.Memory.Limit, 60)
			expect(t, "network", stats.Network.InterfaceStats, cadvisor.InterfaceStats{Name: "eth0", RxBytes: 77})
			expect(t, "disks", stats.DiskIo, &cadvisor.DiskIoStats{IoServiceBytes: []cadvisor.PerDiskStats{disk("all", 0, 5, 6)}})

			f.ofPod(podOf(app))
			expect(t, "warnings", len(f.warnings), 1)
		})
	}
}

func TestAContainerThatEndedIsNotRunning(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"process gone": func(f *fixture) { f.remove(procDir(app)) },
		"cgroup gone":  func(f *fixture) { f.remove("sys/fs/cgroup/cpuacct") },
		"PID reused":   func(f *fixture) { f.runV1(Process{ID: helper.ID, PID: app.PID}) },
	} {
		for _, readBefore := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.runV1(app)
				if readBefore {
					f.ofApp(Query{})
				}
				end(f)
				time.Sleep(sampleInterval)
				if _, err := f.Container(t.Context(), podOf(app), "app", Query{}); !errors.Is(err, container.ErrNotRunning) {
					t.Errorf("%s, read before %v: error = %v", name, readBefore, err)
				}
				expect(t, "warnings", f.warnings, nil)
			})
		}
	}
}

func TestNetIsTheSandboxUnlessAContainerHasThatName(t *testing.T) {
	f := newFixture(t)
	impostor := Process{ID: "c3c3", Name: "net"}
	f.runElsewhere(podOf(impostor))
	for want, pod := range map[container.ID]Pod{sandbox.ID: podOf(), impostor.ID: podOf(impostor)} {
		info, err := f.Container(t.Context(), pod, "net", Query{})
		check(t, err)
		expect(t, "ID", info.Id, string(want))
	}
	for name, pod := range map[string]Pod{"app": podOf(), "net": {}} {
		if _, err := f.Container(t.Context(), pod, name, Query{}); !errors.Is(err, container.ErrNotRunning) {
			t.Errorf("%s: error = %v", name, err)
		}
	}
}
