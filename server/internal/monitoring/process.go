package monitoring

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"time"

	"golang.org/x/sys/unix"

	"podagent/internal/httpapi/promtext"
)

var started = time.Now()

// WriteProcess writes the usual metrics of a Go process.
func WriteProcess(w *promtext.Writer) {
	w.Single("process_start_time_seconds", promtext.Gauge, "When the agent started, in Unix time.", promtext.Epoch(started))
	var used unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &used) == nil {
		w.Single("process_cpu_seconds_total", promtext.Counter, cpuHelp, time.Duration(used.Utime.Nano()+used.Stime.Nano()).Seconds())
	}
	var size, resident int
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &size, &resident); err == nil {
		page := float64(os.Getpagesize())
		w.Single("process_virtual_memory_bytes", promtext.Gauge, "The size of the address space.", float64(size)*page)
		w.Single("process_resident_memory_bytes", promtext.Gauge, "Resident memory.", float64(resident)*page)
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
