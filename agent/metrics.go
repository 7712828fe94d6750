package agent

import (
	"runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/workloads"
	"podagent/agent/source"
	"podagent/internal/promtext"
)

// WriteMetrics adds the agent's own metrics. Anyone on loopback may read them,
// so labels hold names and fixed words, never a message, path or URL.
func (a *Agent) WriteMetrics(w *promtext.Writer) {
	w.Family("podagent_build_info", promtext.Gauge, "The agent's version, as a label.")
	w.Sample(promtext.Label("goversion", runtime.Version()).With("version", a.config.Version), 1)
	w.Family("kubelet_node_name", promtext.Gauge, "The name of the node, as a label.")
	w.Sample(promtext.Label("node", a.config.Hostname), 1)
	w.Single("podagent_healthy", promtext.Gauge, "1 while /healthz answers ok.", promtext.Bool(a.Healthy() == nil))
	a.timing.Write(w)
	pods := a.Pods()
	writePodMetrics(w, pods, a.config.Hostname)
	writeContainerMetrics(w, pods)
	writeWorkloadMetrics(w, a.Workloads())
	kinds := []source.Kind{source.KindAPI}
	for _, s := range a.config.Sources {
		kinds = append(kinds, s.Kind())
	}
	writeManifestMetrics(w, kinds, a.Manifests())
}

func podLabels(pod *Pod) promtext.Labels {
	return promtext.Label("namespace", pod.Namespace).With("pod", pod.Name)
}

func writePodMetrics(w *promtext.Writer, pods []*Pod, node string) {
	// The usual dashboards join on this series of kube-state-metrics.
	w.Family("kube_pod_info", promtext.Gauge, "A pod's identity and node, as labels.")
	running := 0
	for _, pod := range pods {
		hostNetwork := "false"
		if pod.Object.Spec.HostNetwork {
			hostNetwork = "true"
		}
		w.Sample(podLabels(pod).With("uid", string(pod.UID)).With("node", node).With("host_network", hostNetwork), 1)
		if pod.observed.LiveSandbox().ID != "" {
			running++
		}
	}
	w.Single("kubelet_running_pods", promtext.Gauge, "Pods that have a running sandbox.", float64(running))
	w.Family("podagent_pod_phase", promtext.Gauge, "1 for the phase that a pod is in.")
	for _, pod := range pods {
		w.Sample(podLabels(pod).With("phase", string(pod.Object.Status.Phase)), 1)
	}
	w.Family("podagent_pod_ready", promtext.Gauge, "1 while a pod is ready.")
	for _, pod := range pods {
		w.Sample(podLabels(pod), promtext.Bool(slices.ContainsFunc(pod.Object.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})))
	}
}

func writeContainerMetrics(w *promtext.Writer, pods []*Pod) {
	type labelled struct {
		*corev1.ContainerStatus
		labels promtext.Labels
	}
	var all []labelled
	var running, exited, created int
	for _, pod := range pods {
		for _, statuses := range [][]corev1.ContainerStatus{pod.Object.Status.InitContainerStatuses, pod.Object.Status.ContainerStatuses} {
			for i := range statuses {
				all = append(all, labelled{&statuses[i], podLabels(pod).With("container", statuses[i].Name)})
			}
		}
		created += len(pod.observed.Unstarted)
		for _, run := range pod.observed.Runs {
			if run.Running() {
				running++
			} else if !run.Gone {
				exited++
			}
		}
	}
	w.Family("kubelet_running_containers", promtext.Gauge, "Containers that the runtime holds for the pods, by state.")
	w.Sample(promtext.Label("container_state", "created"), float64(created))
	w.Sample(promtext.Label("container_state", "exited"), float64(exited))
	w.Sample(promtext.Label("container_state", "running"), float64(running))
	w.Family("podagent_container_restarts_total", promtext.Counter, "A container's restart count.")
	for _, c := range all {
		w.Sample(c.labels, float64(c.RestartCount))
	}
	w.Family("podagent_container_ready", promtext.Gauge, "1 while a container is ready.")
	for _, c := range all {
		w.Sample(c.labels, promtext.Bool(c.Ready))
	}
	w.Family("podagent_container_waiting", promtext.Gauge, "1 for the reason why a container waits to run.")
	for _, c := range all {
		if waiting := c.State.Waiting; waiting != nil {
			w.Sample(c.labels.With("reason", waiting.Reason), 1)
		}
	}
}

func writeWorkloadMetrics(w *promtext.Writer, all []Workload) {
	labels := make([]promtext.Labels, len(all))
	w.Family("podagent_workload_phase", promtext.Gauge, "1 for the phase that a workload is in.")
	for i, workload := range all {
		labels[i] = promtext.Label("kind", string(workload.Kind)).With("namespace", workload.Namespace).With("workload", workload.Name)
		w.Sample(labels[i].With("phase", string(workload.Phase)), 1)
	}
	count := func(name, help string, of func(workloads.Status) int) {
		w.Family(name, promtext.Gauge, help)
		for i, workload := range all {
			w.Sample(labels[i], float64(of(workload.Status)))
		}
	}
	count("podagent_workload_replicas", "Replicas that a workload declares; of a Job, its completions.", func(s workloads.Status) int { return s.Replicas })
	count("podagent_workload_ready_replicas", "A workload's pods that are ready.", func(s workloads.Status) int { return s.Ready })
	count("podagent_workload_updated_replicas", "A workload's pods that run its declared template.", func(s workloads.Status) int { return s.Updated })
}

func writeManifestMetrics(w *promtext.Writer, kinds []source.Kind, all []Manifest) {
	sum := func(kind source.Kind, of func(Manifest) float64) (total float64) {
		for _, manifest := range all {
			if manifest.Source == kind {
				total += of(manifest)
			}
		}
		return total
	}
	w.Family("podagent_manifests", promtext.Gauge, "Files, URLs and posted objects, by state.")
	for _, kind := range kinds {
		for _, state := range []ManifestState{ManifestApplied, ManifestConflict, ManifestFailed, ManifestPending, ManifestStale} {
			w.Sample(promtext.Label("source", string(kind)).With("state", string(state)), sum(kind, func(m Manifest) float64 { return promtext.Bool(m.State == state) }))
		}
	}
	w.Family("podagent_manifest_errors", promtext.Gauge, "Errors that the manifests of a source have now.")
	for _, kind := range kinds {
		w.Sample(promtext.Label("source", string(kind)), sum(kind, func(m Manifest) float64 { return float64(len(m.Errors)) }))
	}
	w.Family("podagent_manifest_warnings", promtext.Gauge, "Warnings that the manifests of a source have now.")
	for _, kind := range kinds {
		w.Sample(promtext.Label("source", string(kind)), sum(kind, func(m Manifest) float64 { return float64(len(m.Warnings)) }))
	}
}
