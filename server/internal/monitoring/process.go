package monitoring

import (
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"podagent/internal/promtext"
)

var started = time.Now()

// WriteProcess writes the usual metrics of a Go process.
func WriteProcess(w *promtext.Writer) {
	w.Single("process_start_time_seconds", promtext.Gauge, "When the agent started, in Unix time.", promtext.Epoch(started))
	var used unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &used) == nil {
		w.Single("process_cpu_seconds_total", promtext.Counter, cpuHelp, time.Duration(used.Utime.Nano()+used.Stime.Nano()).Seconds())
	}
	if size, resident, known := memorySizes(); known {
		w.Single("process_virtual_memory_bytes", promtext.Gauge, "The size of the address space.", size)
		w.Single("process_resident_memory_bytes", promtext.Gauge, "Resident memory.", resident)
	}
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		// The listing itself holds one.
		w.Single("process_open_fds", promtext.Gauge, "Open file descriptors.", float64(len(open)-1))
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		w.Single("process_max_fds", promtext.Gauge, "The limit on open file descriptors.", float64(limit.Cur))
	}
	writeGo(w)
}

func memorySizes() (size, resident float64, known bool) {
	content, _ := os.ReadFile("/proc/self/statm")
	pages := strings.Fields(string(content))
	if len(pages) < 2 {
		return 0, 0, false
	}
	size, sizeErr := strconv.ParseFloat(pages[0], 64)
	resident, residentErr := strconv.ParseFloat(pages[1], 64)
	page := float64(os.Getpagesize())
	return size * page, resident * page, sizeErr == nil && residentErr == nil
}

// writeGo uses runtime/metrics, which unlike ReadMemStats does not stop the world.
func writeGo(w *promtext.Writer) {
	w.Family("go_info", promtext.Gauge, "The version of Go, as a label.")
	w.Sample(promtext.Label("version", runtime.Version()), 1)
	for _, m := range []struct {
		name, source string
		kind         promtext.Kind
		help         string
	}{
		{"go_goroutines", "/sched/goroutines:goroutines", promtext.Gauge, "Goroutines that exist."},
		{"go_threads", "/sched/threads/total:threads", promtext.Gauge, "Threads that Go's runtime has."},
		{"go_memstats_heap_alloc_bytes", "/memory/classes/heap/objects:bytes", promtext.Gauge, "Heap objects that have not been freed."},
		{"go_memstats_alloc_bytes_total", "/gc/heap/allocs:bytes", promtext.Counter, "Bytes allocated on the heap so far."},
		{"go_memstats_sys_bytes", "/memory/classes/total:bytes", promtext.Gauge, "Memory that Go's runtime has mapped."},
		{"go_gc_cycles_total_gc_cycles_total", "/gc/cycles/total:gc-cycles", promtext.Counter, "Garbage collections so far."},
	} {
		sample := []metrics.Sample{{Name: m.source}}
		if metrics.Read(sample); sample[0].Value.Kind() == metrics.KindUint64 {
			w.Single(m.name, m.kind, m.help, float64(sample[0].Value.Uint64()))
		}
	}
}
