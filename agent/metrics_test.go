package agent_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"podagent/agent"
	"podagent/internal/httpapi/promtext"
)

func (w *world) expectMetrics(lines ...string) string {
	w.Helper()
	var text strings.Builder
	writer := promtext.NewWriter(&text)
	w.WriteMetrics(writer)
	w.must(writer.Flush())
	for _, line := range lines {
		if !strings.Contains(text.String(), "\n"+line+"\n") {
			w.Fatalf("%s is missing from\n%s", line, &text)
		}
	}
	return text.String()
}

func TestMetricsFollowAPod(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("web", "initContainers: [{name: setup, image: app:1}], containers: [{name: c, image: app:1}]"))
		w.pass(3 * time.Second)
		w.expectMetrics(
			"kubelet_pod_start_duration_seconds_count 0", `podagent_pod_ready{namespace="default",pod="web"} 0`,
			`podagent_container_waiting{namespace="default",pod="web",container="c",reason="PodInitializing"} 1`,
		)
		w.exit("web", "setup", 0)
		w.expectMetrics(
			"podagent_healthy 1", "kubelet_running_pods 1", `podagent_pod_ready{namespace="default",pod="web"} 1`,
			"kubelet_pod_start_duration_seconds_count 1", "kubelet_pod_start_duration_seconds_sum 3",
			`kubelet_runtime_operations_total{operation_type="start_container"} 2`,
			`kubelet_runtime_operations_duration_seconds_count{operation_type="run_podsandbox"} 1`,
			`kubelet_running_containers{container_state="running"} 1`,
		)
		w.runtime.FailNext("CreateContainer", errors.New("broken"))
		w.exit("web", "c", 1)
		w.pass(time.Minute)
		w.expectMetrics(
			`podagent_container_restarts_total{namespace="default",pod="web",container="c"} 1`, "kubelet_pod_start_duration_seconds_count 1",
			`kubelet_runtime_operations_errors_total{operation_type="create_container"} 1`,
		)
		w.restart()
		w.pass(time.Minute)
		w.expectMetrics(`podagent_container_restarts_total{namespace="default",pod="web",container="c"} 1`, "kubelet_pod_start_duration_seconds_count 0")

		w.send(agent.Delete, simple("web", "app:1"))
		w.pass(time.Minute)
		if text := w.expectMetrics("kubelet_running_pods 0"); strings.Contains(text, `"web"`) {
			w.Errorf("a removed pod has series:\n%s", text)
		}
	})
}

func TestMetricsCountProblemsWithoutQuotingThem(t *testing.T) {
	scenario(t, func(w *world) {
		w.expectMetrics(`podagent_manifest_errors{source="file"} 0`)
		w.writeFile("hunter2.yaml", "hunter2: [")
		w.post(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {replicas: 2, selector: {matchLabels: {a: hunter2}},
  template: {metadata: {labels: {a: hunter2}}, spec: {containers: [{name: c, image: "app:1", args: [hunter2], env: [{name: KEY, value: hunter2}]}]}}}}`)
		w.post(simple("lost", "hunter2:1"))
		w.pass(time.Minute)
		text := w.expectMetrics(
			`podagent_manifest_errors{source="file"} 1`, `podagent_manifests{source="file",state="failed"} 1`,
			`podagent_workload_phase{kind="Deployment",namespace="default",workload="shop",phase="Available"} 1`,
			`podagent_workload_ready_replicas{kind="Deployment",namespace="default",workload="shop"} 2`,
			`podagent_pod_phase{namespace="default",pod="lost",phase="Pending"} 1`,
		)
		if strings.Contains(text, "hunter2") {
			w.Errorf("the metrics quote a manifest:\n%s", text)
		}
	})
}
