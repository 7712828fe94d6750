package monitoring

import (
	"podagent/agent/usage"
	"podagent/internal/httpapi/promtext"
)

// WriteResource writes /metrics/resource.
func WriteResource(w *promtext.Writer, snapshot *usage.Snapshot) {
	node, pods, containers := table{w: w}, table{w: w}, table{w: w}
	node.add(&snapshot.Node.Figures, promtext.Labels{})
	for i := range snapshot.Pods {
		pod := &snapshot.Pods[i]
		pods.add(&pod.Figures, promtext.Label("namespace", pod.Namespace).With("pod", pod.Name))
		for j := range pod.Containers {
			containers.add(&pod.Containers[j].Figures, promtext.Label("container", pod.Containers[j].Name).With("namespace", pod.Namespace).With("pod", pod.Name))
		}
	}
	containers.resources("container")
	containers.startTimes()
	node.resources("node")
	pods.resources("pod")
	w.Single("resource_scrape_error", promtext.Gauge, unmeasuredHelp, promtext.Bool(snapshot.Unmeasured > 0))
	w.Single("scrape_error", promtext.Gauge, "The older name of resource_scrape_error.", promtext.Bool(snapshot.Unmeasured > 0))
}

func (t table) resources(prefix string) {
	t.measured(prefix+"_cpu_usage_seconds_total", promtext.Counter, cpuHelp, cpuSeconds)
	t = t.where(hasMemory)
	t.measured(prefix+"_memory_working_set_bytes", promtext.Gauge, workingSetHelp, workingSet)
	t.measured(prefix+"_swap_usage_bytes", promtext.Gauge, swapHelp, swap)
}
