package stats

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"
	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
)

func hostNetDev() string {
	const rest = " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n"
	return netDev(100) + "br-0123456789ab: 9999" + rest + "cni0: 9999" + rest + "veth12: 9999" + rest + "br-lan: 1" + rest
}

// boot makes a v2 machine, whose root cgroup has no figures to offer.
func (f *fixture) boot() {
	f.write("proc", map[string]string{
		"self/mountinfo": mountsV2 + `1 0 8:1 / / rw - ext4 /dev/sda1 rw
2 1 8:1 /srv /bound rw - ext4 /dev/sda1 rw
3 1 8:16 / /iscsi rw - xfs /dev/sdb rw
4 1 0:50 / /nas rw - nfs4 nas:/export rw
5 1 0:51 / /var/lib/docker/overlay2/x/merged rw - overlay overlay rw
`,
		"stat": "cpu  100 20 30 9999 999 4 6 77 5 0\ncpu0 1 2 3 4 5 6 7 8 9 0\nintr 1 2 3\nbtime 1700000000\n",
		"meminfo": "MemTotal:  1000 kB\nMemFree:  100 kB\nBuffers: 10 kB\nCached: 490 kB\nActive(file): 200 kB\nInactive(file): 300 kB\n" +
			"SwapTotal: 50 kB\nSwapFree: 45 kB\nAnonPages: 350 kB\nMapped: 60 kB\n",
		"diskstats": "7 0 loop0 5 0 5 0 5 0 5 0 0 0 0\n8 0 sda 3 9 10 9 4 9 20 9 0 0 0\n8 1 sda1 3 9 10 9 4 9 20 9 0 0 0\n11 0 sr0 0 0 0 0 0 0 0 0 0 0 0\n",
	})
	f.write(procDir(Process{PID: os.Getpid()}), map[string]string{"net/dev": hostNetDev()})
	f.write("sys/class/net", map[string]string{"cni0/brif/veth12": "", "br-lan/brif/veth34": "", "br-lan/brif/eth0": ""})
	check(f.t, os.MkdirAll(f.host.path("sys/class/net/br-0123456789ab/brif"), 0o700))
	f.write("sys/fs/cgroup", map[string]string{"cgroup.controllers": "cpu io memory\n"})
	f.nameDisk("8:0", "sda")
	f.nameDisk("8:1", "sda1")
	f.write("sys/devices/sda1", map[string]string{"partition": "1\n"})
	f.host.filesystems.statfs = func(path string, result *unix.Statfs_t) error {
		if strings.HasSuffix(path, "/nas") {
			f.t.Error("a network mount was touched")
		}
		if strings.HasSuffix(path, "/iscsi") {
			return errors.New("input/output error")
		}
		*result = unix.Statfs_t{Frsize: 1000, Blocks: 100, Bfree: 30, Bavail: 25, Files: 9, Ffree: 8}
		return nil
	}
}

func (f *fixture) ofMachine() *cadvisor.ContainerInfo {
	f.t.Helper()
	info, err := f.Machine(f.t.Context(), Query{})
	check(f.t, err)
	return info
}

func TestMachineFigures(t *testing.T) {
	f := newFixture(t)
	f.boot()
	f.runElsewhere(podOf(app))
	info := f.ofMachine()
	stats := newest(info)

	expect(t, "spec", info.Spec, cadvisor.ContainerSpec{
		CreationTime: time.Unix(1700000000, 0), Memory: cadvisor.MemorySpec{Limit: 1000 << 10},
		HasCpu: true, HasMemory: true, HasNetwork: true, HasDiskIo: true, HasFilesystem: true,
	})
	expect(t, "pods", info.Subcontainers, []cadvisor.ContainerReference{{Id: "uid", Name: "/default/web"}})
	expect(t, "CPU", stats.Cpu.Usage, cadvisor.CpuUsage{Total: 1600e6, User: 1200e6, System: 400e6})
	expect(t, "memory", stats.Memory, &cadvisor.MemoryStats{
		Usage: 900 << 10, WorkingSet: 600 << 10, RSS: 350 << 10, Cache: 500 << 10, Swap: 5 << 10, MappedFile: 60 << 10,
		TotalActiveFile: 200 << 10, TotalInactiveFile: 300 << 10,
	})
	expect(t, "disks", stats.DiskIo, &cadvisor.DiskIoStats{
		IoServiceBytes: []cadvisor.PerDiskStats{disk("/dev/sda", 8, 10*512, 20*512)},
		IoServiced:     []cadvisor.PerDiskStats{disk("/dev/sda", 8, 3, 4)},
	})
	expect(t, "filesystems", stats.Filesystem, []cadvisor.FsStats{{
		Device: "/dev/sda1", Type: "ext4", Limit: 100e3, Usage: 70e3, Available: 25e3, HasInodes: true, Inodes: 9, InodesFree: 8,
	}})
	names := []string{stats.Network.Name}
	for _, link := range stats.Network.Interfaces {
		names = append(names, link.Name)
	}
	expect(t, "the main interface, then all", names, []string{"eth0", "br-lan", "erspan0", "eth0"})
}

func TestAnUnreadableMachineIsAnError(t *testing.T) {
	for _, file := range []string{"stat", "meminfo"} {
		f := newFixture(t)
		f.boot()
		f.write("proc", map[string]string{file: "\n"})
		if _, err := f.Machine(t.Context(), Query{}); err == nil || !strings.Contains(err.Error(), "proc/"+file) {
			t.Errorf("with an empty %s: error = %v", file, err)
		}
	}
}

func TestAHungMountIsLeftOutAndStrandsOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.boot()
		var stranded atomic.Int64
		recovered := make(chan struct{})
		healthy := f.host.filesystems.statfs
		f.host.filesystems.statfs = func(path string, result *unix.Statfs_t) error {
			if strings.HasSuffix(path, "/iscsi") {
				stranded.Add(1)
				<-recovered
			}
			return healthy(f.root, result)
		}
		start := time.Now()
		description, err := f.MachineInfo()
		check(t, err)
		expect(t, "filesystems in the description", len(description.Filesystems), 1)
		for range 3 {
			time.Sleep(time.Second)
			expect(t, "filesystems", len(newest(f.ofMachine()).Filesystem), 1)
		}
		expect(t, "time spent waiting", time.Since(start)-3*time.Second, statfsPatience)
		expect(t, "stranded calls", stranded.Load(), 1)

		close(recovered)
		time.Sleep(time.Second)
		expect(t, "filesystems after it recovered", len(newest(f.ofMachine()).Filesystem), 2)
	})
}

func TestThisMachineIsDescribedQuietly(t *testing.T) {
	captured, err := os.Create(t.TempDir() + "/stderr")
	check(t, err)
	defer func(original *os.File) { os.Stderr = original }(os.Stderr)
	os.Stderr = captured

	collector := New(nil, func() []Pod { return nil })
	description, err := collector.MachineInfo()
	check(t, err)
	info, err := collector.Machine(t.Context(), Query{})
	check(t, err)
	klog.Errorf("as cAdvisor complains")

	if stats := newest(info); description.NumCores < runtime.NumCPU() || stats.Cpu.Usage.Total == 0 || stats.Memory.WorkingSet == 0 {
		t.Errorf("%d cores, CPU %+v, memory %+v", description.NumCores, stats.Cpu, stats.Memory)
	}
	expect(t, "memory", info.Spec.Memory.Limit, description.MemoryCapacity)
	output, err := os.ReadFile(captured.Name())
	check(t, err)
	expect(t, "stderr", string(output), "")
}

func BenchmarkMachineSample(b *testing.B) {
	benchmarkMeter(b, machineMeter{newHost(nil)}, Pod{})
}

func benchmarkMeter(b *testing.B, m meter, pod Pod) {
	b.ReportAllocs()
	for b.Loop() {
		_, err := m.read(b.Context(), pod)
		check(b, err)
	}
}

func BenchmarkAnswer(b *testing.B) {
	f := newFixture(b)
	f.runV2(app, 1)
	got, err := newContainerMeter(f.host, app).read(b.Context(), podOf(app))
	check(b, err)
	history := make([]sample, historyLength)
	for i := range history {
		history[i] = sample{at: instant{elapsed: time.Duration(i) * time.Second}, figures: got.figures}
	}
	b.ReportAllocs()
	for b.Loop() {
		render(history, got.limits, Query{}, f.host.diskNamer())
	}
}
