//go:build e2e

package machines

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// cgroupOf returns the directory of a pod's first container, which the systemd driver makes a scope.
func (b *box) cgroupOf(pod corev1.PodStatus) string {
	b.Helper()
	_, id, _ := strings.Cut(pod.ContainerStatuses[0].ContainerID, "://")
	return b.Sh("find /sys/fs/cgroup -type d -name '*"+id+"*'", id+".scope")
}

// number finds the one that pattern captures.
func number(text, pattern string) float64 {
	if match := regexp.MustCompile(`(?m)` + pattern).FindStringSubmatch(text); match != nil {
		if value, err := strconv.ParseFloat(match[1], 64); err == nil {
			return value
		}
	}
	return math.NaN()
}

// compareStats is for a container c at rest, with the resources of db.
func (b *box) compareStats(pod, cgroup string) {
	b.Helper()
	var metrics, files string
	metric := func(name string) float64 {
		return number(metrics, `^container_`+name+`\{[^}]*\bcontainer="c"[^}]*\bpod="`+pod+`"[^}]*\} (\S+)`)
	}
	file := func(key string) float64 { return number(files, `^`+key+`(\d+)`) }
	settled := false
	defer func() {
		if !settled {
			b.Logf("the metrics:\n%s\nthe files:\n%s", metrics, files)
		}
	}()
	// The agent's figures are a moment old.
	b.Await("the agent's figures are the cgroup's", func() bool {
		metrics = b.get("/metrics/cadvisor")
		files = b.Sh("cd " + cgroup + "; grep . cpu.max cpu.stat memory.current memory.low memory.max memory.stat")
		settled = math.Abs(metric("cpu_usage_seconds_total")*1e6-file("cpu.stat:usage_usec ")) < 1 &&
			metric("memory_usage_bytes") == file("memory.current:") &&
			metric("memory_working_set_bytes") == file("memory.current:")-file("memory.stat:inactive_file ") &&
			metric("memory_rss") == file("memory.stat:anon ")
		return settled
	})
	for what, test := range map[string]struct{ got, want float64 }{
		"memory.max":             {file("memory.max:"), 64 << 20},
		"memory.low":             {file("memory.low:"), 16 << 20},
		"cpu.max":                {file("cpu.max:"), 50000},
		"the memory limit shown": {metric("spec_memory_limit_bytes"), 64 << 20},
		"the CPU quota shown":    {metric("spec_cpu_quota"), 50000},
		"the CPU shares shown":   {metric("spec_cpu_shares"), 102},
	} {
		if test.got != test.want {
			b.Errorf("%s is %v, want %v", what, test.got, test.want)
		}
	}
}
