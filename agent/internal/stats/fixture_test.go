package stats

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"
	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/cgroups"
	"go.uber.org/goleak"

	"podagent/agent/container"
)

func TestMain(m *testing.M) {
	// This lets the library read cgroup files from plain directories.
	cgroups.TestMode = true
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

const (
	mountsV2 = "30 1 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate\n"
	mountsV1 = `32 31 0:29 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu
33 31 0:30 / /sys/fs/cgroup/cpuacct rw - cgroup cgroup rw,cpuacct
35 31 0:32 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
38 31 0:35 / /sys/fs/cgroup/blkio rw - cgroup cgroup rw,blkio
41 31 0:38 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
`
	netHeader = "Inter-| Receive | Transmit\n face |bytes packets|bytes packets\n"
)

// fixture is a collector over a made-up machine: a directory, a runtime and a
// wall clock that can be set.
type fixture struct {
	*Collector
	t    testing.TB
	root string

	clockOffset atomic.Int64
	listings    atomic.Int64

	mu       sync.Mutex
	listed   []Pod
	usage    map[container.ID]container.Usage
	failure  error
	hung     container.ID
	calls    map[container.ID]int
	warnings []string
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, root: t.TempDir(), usage: map[container.ID]container.Usage{}, calls: map[container.ID]int{}}
	f.Collector = New(f, func() []Pod {
		f.listings.Add(1)
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.listed
	})
	f.host.root = f.root
	f.host.warn = func(format string, args ...any) {
		f.change(func() { f.warnings = append(f.warnings, fmt.Sprintf(format, args...)) })
	}
	system := f.tracker.now
	f.tracker.now = func() instant {
		now := system()
		now.wall = now.wall.Add(time.Duration(f.clockOffset.Load()))
		return now
	}
	return f
}

func (f *fixture) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

func (f *fixture) Usage(ctx context.Context, id container.ID) (container.Usage, error) {
	f.mu.Lock()
	f.calls[id]++
	usage, running := f.usage[id]
	failure, hung := f.failure, f.hung == id
	f.mu.Unlock()
	switch {
	case hung:
		<-ctx.Done()
		return usage, ctx.Err()
	case !running && failure == nil:
		return usage, container.ErrNotFound
	}
	return usage, failure
}

func (f *fixture) callsFor(id container.ID) (calls int) {
	f.change(func() { calls = f.calls[id] })
	return calls
}

func (f *fixture) write(dir string, files map[string]string) {
	for name, content := range files {
		path := filepath.Join(f.root, dir, name)
		check(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(f.t, os.WriteFile(path, []byte(content), 0o600))
	}
}

func (f *fixture) remove(path string) {
	check(f.t, os.RemoveAll(filepath.Join(f.root, path)))
}

func (f *fixture) nameDisk(number, name string) {
	f.write("sys/devices/"+name, map[string]string{"dev": number})
	check(f.t, os.MkdirAll(filepath.Join(f.root, "sys/dev/block"), 0o700))
	check(f.t, os.Symlink("../../devices/"+name, filepath.Join(f.root, "sys/dev/block", number)))
}

func procDir(p Process) string { return "proc/" + strconv.Itoa(p.PID) }
func dirV2(p Process) string   { return "sys/fs/cgroup/system.slice/docker-" + string(p.ID) + ".scope" }

func netDev(received int) string {
	return fmt.Sprintf(netHeader+`lo: 9999999 9 0 0 0 0 0 0 9999999 9 0 0 0 0 0 0
erspan0: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
eth0: %d 2 3 4 0 0 0 0 5 6 7 8 0 0 0 0
`, received)
}

// runV2 gives a process a v2 cgroup whose main counters are multiples of work.
func (f *fixture) runV2(p Process, work int) {
	f.write("proc/self", map[string]string{"mountinfo": mountsV2})
	f.write(procDir(p), map[string]string{
		"cgroup":  "0::/system.slice/docker-" + string(p.ID) + ".scope\n",
		"net/dev": netDev(100 * work),
	})
	f.write(dirV2(p), map[string]string{
		"cpu.stat": fmt.Sprintf("usage_usec %d\nuser_usec %d\nsystem_usec %d\nnr_periods 7\nnr_throttled 3\nthrottled_usec 9\n",
			30_000*work, 20_000*work, 10_000*work),
		"cpu.max":             "25000 50000\n",
		"cpu.weight":          "1\n",
		"memory.current":      "9000\n",
		"memory.peak":         "9500\n",
		"memory.max":          "65536\n",
		"memory.events":       "low 1\nhigh 2\nmax 6\noom 0\n",
		"memory.swap.current": "40\n",
		"memory.swap.max":     "max\n",
		"memory.stat":         "anon 5000\nfile 3000\nfile_mapped 700\nactive_file 1000\ninactive_file 2000\npgfault 11\npgmajfault 1\n",
		"io.stat":             fmt.Sprintf("8:0 rbytes=%d wbytes=%d rios=1 wios=2 dbytes=0 dios=0\n", 512*work, 4096*work),
	})
}

// runV1 describes the same container as runV2 does with a work of 1.
func (f *fixture) runV1(p Process) {
	own := "/docker/" + string(p.ID)
	f.write("proc/self", map[string]string{"mountinfo": mountsV1})
	f.write(procDir(p), map[string]string{
		"cgroup":  fmt.Sprintf("9:name=systemd:%s\n7:blkio:%[1]s\n4:memory:/elsewhere%[1]s\n2:cpuacct:%[1]s\n1:cpu:%[1]s\n0::%[1]s\n", own),
		"net/dev": netDev(100),
	})
	f.write("sys/fs/cgroup/cpu"+own, map[string]string{
		"cpu.stat": "nr_periods 7\nnr_throttled 3\nthrottled_time 9000\n", "cpu.shares": "2\n",
		"cpu.cfs_quota_us": "25000\n", "cpu.cfs_period_us": "50000\n",
	})
	f.write("sys/fs/cgroup/cpuacct"+own, map[string]string{
		"cpuacct.usage": "30000000\n", "cpuacct.stat": "user 2\nsystem 1\n", "cpuacct.usage_percpu": "30000000\n",
	})
	f.write("sys/fs/cgroup/memory/elsewhere"+own, map[string]string{
		"memory.usage_in_bytes": "9000\n", "memory.max_usage_in_bytes": "9500\n", "memory.limit_in_bytes": "65536\n",
		"memory.failcnt": "6\n", "memory.use_hierarchy": "1\n",
		"memory.stat": "rss 1\ninactive_file 1\npgfault 1\ntotal_rss 5000\ntotal_cache 3000\ntotal_mapped_file 700\ntotal_swap 40\n" +
			"total_active_file 1000\ntotal_inactive_file 2000\ntotal_pgfault 11\ntotal_pgmajfault 1\n",
	})
	f.write("sys/fs/cgroup/blkio"+own, map[string]string{
		"blkio.throttle.io_service_bytes_recursive": "8:0 Read 512\n8:0 Write 4096\n8:0 Total 4608\nTotal 4608\n",
		"blkio.throttle.io_serviced_recursive":      "8:0 Read 1\n8:0 Write 2\n8:0 Total 3\nTotal 3\n",
	})
}

// runElsewhere starts a pod that only the runtime can see.
func (f *fixture) runElsewhere(pod Pod) {
	f.change(func() {
		f.listed = append(f.listed, pod)
		for _, process := range pod.processes() {
			f.usage[process.ID] = container.Usage{CPUTotal: time.Second, MemoryUsage: 1000}
		}
	})
}

var (
	sandbox = Process{ID: "5a5a", Name: "net", PID: 10, CreatedAt: time.Unix(1000, 0)}
	app     = Process{ID: "a1a1", Name: "app", PID: 11, CreatedAt: time.Unix(2000, 0)}
	helper  = Process{ID: "b2b2", Name: "helper", PID: 12}
)

func podOf(containers ...Process) Pod {
	return Pod{
		PodIdentity: container.PodIdentity{UID: "uid", Namespace: "default", Name: "web"},
		Sandbox:     sandbox,
		Containers:  containers,
	}
}

func (f *fixture) ofApp(q Query) *cadvisor.ContainerInfo {
	f.t.Helper()
	info, err := f.Container(f.t.Context(), podOf(app), app.Name, q)
	check(f.t, err)
	return info
}

func (f *fixture) ofPod(pod Pod) *cadvisor.ContainerInfo {
	f.t.Helper()
	info, err := f.Pod(f.t.Context(), pod, Query{})
	check(f.t, err)
	return info
}

func newest(info *cadvisor.ContainerInfo) *cadvisor.ContainerStats {
	return info.Stats[len(info.Stats)-1]
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
