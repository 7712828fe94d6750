package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/usage"
	"podagent/internal/httpapi/promtext"
)

// Usage gives every figure of a container a value of its own.
func (f *fakeAgent) Usage(context.Context) (*usage.Snapshot, error) {
	at, start := noon.Add(1500*time.Millisecond), noon.Add(-time.Hour)
	app := usage.Figures{
		Time: at, StartTime: start,
		CPU: usage.CPU{
			NanoCores: 250e6, Total: 3500 * time.Millisecond, User: 2 * time.Second, System: 1500 * time.Millisecond,
			Throttled: 4 * time.Second, Periods: 6, ThrottledPeriods: 5,
		},
		Memory: &usage.Memory{Usage: 900, Peak: 950, WorkingSet: 700, RSS: 500, Cache: 300, Swap: 40, MappedFile: 70, PageFaults: 11, MajorPageFaults: 1, LimitHits: 7},
		Limits: usage.Limits{Memory: 1024, CPUShares: 102, CPUQuota: 25000, CPUPeriod: 100000},
		Disks:  []usage.Disk{{Device: "/dev/sda", BytesRead: 512, BytesWritten: 4096, Reads: 8, Writes: 9}, {Device: usage.AllDisks, BytesRead: 13}},
	}
	bare := usage.Figures{Time: at, StartTime: start, CPU: usage.CPU{Total: time.Second}}
	whole := bare
	whole.Memory, whole.MainInterface = &usage.Memory{Usage: 1900, WorkingSet: 1700}, "eth0"
	whole.Interfaces = []container.InterfaceUsage{{Name: "eth0", RxBytes: 21, RxPackets: 22, RxErrors: 23, RxDropped: 24, TxBytes: 25, TxPackets: 26, TxErrors: 27, TxDropped: 28}}
	disk := usage.Filesystem{Device: "/dev/sda1", Capacity: 8000, Used: 3000, Available: 4500, Inodes: 64, InodesFree: 60}
	snapshot := &usage.Snapshot{Node: usage.Node{Name: "box", Figures: whole, Filesystems: []usage.Filesystem{disk}, RootFilesystem: &disk}}
	for _, pod := range f.pods {
		snapshot.Pods = append(snapshot.Pods, usage.Pod{
			PodIdentity: pod.PodIdentity, Figures: whole, Sandbox: &usage.Container{ID: "5a5a", Figures: bare},
			Containers: []usage.Container{{ID: "a1a1", Name: "app", Image: "app:1", Figures: app}},
		})
	}
	return snapshot, f.err
}

func (*fakeAgent) WriteMetrics(w *promtext.Writer) {
	w.Single("podagent_healthy", promtext.Gauge, "Health.", 1)
}

func wantLines(t *testing.T, got answer, lines string) {
	t.Helper()
	if kind := got.Get("Content-Type"); kind != "text/plain; version=0.0.4; charset=utf-8" {
		t.Errorf("the content type is %q", kind)
	}
	for line := range strings.Lines(strings.TrimLeft(lines, "\n")) {
		if !strings.Contains(got.body, "\n"+line) {
			t.Errorf("missing: %s", line)
		}
	}
	if t.Failed() {
		t.Log(got.body)
	}
}

func TestSummaryHasTheKubeletsShape(t *testing.T) {
	fake := newFake()
	fake.pods = fake.pods[:1]
	s := serve(t, fake)
	wantGolden(t, "summary", s.want(http.StatusOK, "GET /stats/summary"))
	brief := s.want(http.StatusOK, "GET /stats/summary?only_cpu_and_memory=true").body
	if strings.Contains(brief, `"network"`) || strings.Contains(brief, `"fs"`) || !strings.Contains(brief, `"workingSetBytes":700`) {
		t.Errorf("only CPU and memory: %s", brief)
	}
	s.wantError(http.StatusBadRequest, "want true or false", "GET /stats/summary?only_cpu_and_memory=perhaps")
}

func TestSummaryWinsOverAPodOfThatName(t *testing.T) {
	fake := newFake()
	fake.pods = append(fake.pods, newPod("default", "summary", "u3"))
	s := serve(t, fake)
	for _, line := range []string{"GET /stats/summary", "GET /stats/summary/", "POST /stats/summary"} {
		var got struct{ Node struct{ NodeName string } }
		check(json.Unmarshal([]byte(s.want(http.StatusOK, line).body), &got))
		if calls := fake.takeCalls(); got.Node.NodeName != "box" || calls != "" {
			t.Errorf("%s gave node %q and led to %q", line, got.Node.NodeName, calls)
		}
	}
	for line, want := range map[string]string{"GET /stats/summary.default.file": "stats u3/ ", "GET /stats/summary/app": "stats u3/app "} {
		s.want(http.StatusOK, line)
		if calls := fake.takeCalls(); !strings.HasPrefix(calls, want) {
			t.Errorf("%s led to %q", line, calls)
		}
	}
}

func TestMetricsHaveTheKubeletsNames(t *testing.T) {
	s := serve(t, newFake())
	fill := strings.NewReplacer(
		"APP", `container="app",id="/kubepods/podu1/a1a1",image="app:1",name="k8s_app_web_default_a1a1",namespace="default",pod="web"`,
		"SANDBOX", `container="",id="/kubepods/podu1/5a5a",image="localhost/podagent-sandbox",name="k8s_POD_web_default_5a5a",namespace="default",pod="web"`,
		"WHOLE", `container="",id="/kubepods/podu1",image="",name="",namespace="default",pod="web"`,
		"ROOT", `container="",id="/",image="",name="",namespace="",pod=""`,
		"AT", "1893582001500",
	).Replace
	cadvisor := s.want(http.StatusOK, "GET /metrics/cadvisor")
	wantLines(t, cadvisor, fill(`
container_cpu_usage_seconds_total{APP,cpu="total"} 3.5 AT
container_cpu_user_seconds_total{APP} 2 AT
container_cpu_system_seconds_total{APP} 1.5 AT
container_cpu_cfs_periods_total{APP} 6 AT
container_cpu_cfs_throttled_periods_total{APP} 5 AT
container_cpu_cfs_throttled_seconds_total{APP} 4 AT
container_spec_cpu_quota{APP} 25000
container_spec_cpu_period{APP} 100000
container_spec_cpu_shares{APP} 102
container_spec_memory_limit_bytes{APP} 1024
container_memory_usage_bytes{APP} 900 AT
container_memory_max_usage_bytes{APP} 950 AT
container_memory_working_set_bytes{APP} 700 AT
container_memory_working_set_bytes{WHOLE} 1700 AT
container_memory_working_set_bytes{ROOT} 1700 AT
container_memory_rss{APP} 500 AT
container_memory_cache{APP} 300 AT
container_memory_swap{APP} 40 AT
container_memory_mapped_file{APP} 70 AT
container_memory_failcnt{APP} 7 AT
container_memory_failures_total{APP,failure_type="pgfault",scope="container"} 11 AT
container_fs_reads_bytes_total{APP,device="/dev/sda"} 512 AT
container_fs_writes_bytes_total{APP,device="/dev/sda"} 4096 AT
container_fs_reads_total{APP,device="/dev/sda"} 8 AT
container_fs_writes_total{APP,device="/dev/sda"} 9 AT
container_fs_usage_bytes{ROOT,device="/dev/sda1"} 3000 AT
container_fs_limit_bytes{ROOT,device="/dev/sda1"} 8000 AT
container_network_receive_bytes_total{SANDBOX,interface="eth0"} 21 AT
container_network_receive_packets_total{SANDBOX,interface="eth0"} 22 AT
container_network_receive_errors_total{SANDBOX,interface="eth0"} 23 AT
container_network_receive_packets_dropped_total{SANDBOX,interface="eth0"} 24 AT
container_network_transmit_bytes_total{SANDBOX,interface="eth0"} 25 AT
container_network_transmit_packets_total{SANDBOX,interface="eth0"} 26 AT
container_network_transmit_errors_total{SANDBOX,interface="eth0"} 27 AT
container_network_transmit_packets_dropped_total{SANDBOX,interface="eth0"} 28 AT
container_start_time_seconds{APP} 1893578400
container_scrape_error 0
machine_scrape_error 0
`))
	for _, unknown := range []string{"container_memory_rss{SANDBOX", "container_network_receive_bytes_total{WHOLE", `container_fs_reads_total{APP,device="all"`} {
		if strings.Contains(cadvisor.body, fill(unknown)) {
			t.Errorf("there is a series %s", unknown)
		}
	}
	wantLines(t, s.want(http.StatusOK, "GET /metrics/resource"), fill(`
container_cpu_usage_seconds_total{container="app",namespace="shop",pod="db"} 3.5 AT
container_memory_working_set_bytes{container="app",namespace="shop",pod="db"} 700 AT
container_start_time_seconds{container="app",namespace="shop",pod="db"} 1893578400
pod_cpu_usage_seconds_total{namespace="shop",pod="db"} 1 AT
pod_memory_working_set_bytes{namespace="shop",pod="db"} 1700 AT
node_cpu_usage_seconds_total 1 AT
node_memory_working_set_bytes 1700 AT
resource_scrape_error 0
`))
	own := s.want(http.StatusOK, "GET /metrics")
	wantLines(t, own, "podagent_healthy 1\n")
	for _, part := range []string{"\nprocess_resident_memory_bytes ", "\nprocess_open_fds ", "\ngo_goroutines ", "\ngo_threads ", "\ngo_memstats_sys_bytes "} {
		if !strings.Contains(own.body, part) {
			t.Errorf("/metrics lacks %q", part)
		}
	}
}

func TestFailedMeasurementIsNotAnEmptyScrape(t *testing.T) {
	fake := newFake()
	fake.err = errors.New("cannot measure the machine")
	s := serve(t, fake)
	for _, path := range []string{"/stats/summary", "/metrics/cadvisor", "/metrics/resource"} {
		s.wantError(http.StatusInternalServerError, "cannot measure", "GET "+path)
	}
	s.want(http.StatusOK, "GET /metrics")
}

func BenchmarkScrapeOf50Pods(b *testing.B) {
	fake := newFake()
	for i := len(fake.pods); i < 50; i++ {
		fake.pods = append(fake.pods, newPod("default", fmt.Sprint("web-", i), types.UID(fmt.Sprintf("%036d", i))))
	}
	s := serve(b, fake)
	for _, path := range []string{"/stats/summary", "/metrics/cadvisor", "/metrics/resource"} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				s.want(http.StatusOK, "GET "+path)
			}
		})
	}
}
