//go:build e2e

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

func TestMain(m *testing.M) {
	os.Exit(node.WithBinary(func() int { return testkit.WithDocker(m.Run) }))
}

const (
	mib    = 1 << 20
	secret = "hunter2"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", shipped(t, "alerts.yml"))
	promtool(t, "", "test", "rules", shipped(t, "alerts_test.yml"))
}

func TestPrometheusScrapesTheAgent(t *testing.T) {
	t.Parallel()
	image := testkit.Image(t)
	n := node.OnDocker(t)
	n.WriteFile(secret+".yaml", secret+": [")
	n.Start()
	plain, secure := startPrometheus(n, "prometheus.yml", "127.0.0.1:10250"), startPrometheus(n, "prometheus-tls.yml", "box:10250")

	pod := func(name, container string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: app, image: %q, %s}]}}\n", name, image, container)
	}
	n.Apply(pod("web", `args: [alloc, "32", --, burn, 300ms, --, serve], env: [{name: KEY, value: `+secret+`}], resources: {limits: {memory: 128Mi}}`) +
		pod("busy", `args: [burn, 1m], resources: {limits: {cpu: 100m}}`) +
		pod("flaky", `args: [sleep]`))
	_, id, _ := strings.Cut(n.Status("flaky").ContainerStatuses[0].ContainerID, "://")
	testkit.Docker(t, "kill", id)
	n.Await("flaky", "has restarted", func(s corev1.PodStatus) bool { return s.ContainerStatuses[0].RestartCount == 1 && node.Ready(s) })

	awaitSummary(n)
	for _, path := range []string{"/metrics", "/metrics/cadvisor", "/metrics/resource"} {
		body := n.Get(path)
		promtool(t, body, "check", "metrics")
		if strings.Contains(body, secret) {
			t.Errorf("%s gives a secret away:\n%s", path, body)
		}
	}

	secure.awaitValue(`sum(up)`, 3)
	secure.awaitValue(`sum(podagent_pod_ready)`, 3)
	plain.awaitValue(`sum(up{job="kubelet"})`, 3)
	var machine struct {
		Cores  float64 `json:"num_cores"`
		Memory float64 `json:"memory_capacity"`
	}
	n.Must(json.Unmarshal([]byte(n.Get("/spec")), &machine))
	const cadvisor = `job="kubelet", metrics_path="/metrics/cadvisor", image!=""`
	for query, want := range map[string][2]float64{
		`podagent_build_info{version!=""}`:                                                 {1, 1},
		`podagent_healthy`:                                                                 {1, 1},
		`kubelet_running_pods`:                                                             {3, 3},
		`kubelet_pod_start_duration_seconds_count`:                                         {3, 3},
		`kubelet_runtime_operations_total{operation_type="start_container"}`:               {5, 5}, // One is the DNS server.
		`sum(kubelet_runtime_operations_errors_total)`:                                     {0, 0},
		`podagent_container_restarts_total{pod="flaky"}`:                                   {1, 1},
		`podagent_manifest_errors{source="file"}`:                                          {1, 1},
		`ALERTS{alertname="PodagentManifestErrors"}`:                                       {1, 1},
		`process_resident_memory_bytes`:                                                    {5 * mib, 200 * mib},
		`machine_cpu_cores`:                                                                {machine.Cores, machine.Cores},
		`machine_memory_bytes`:                                                             {machine.Memory, machine.Memory},
		`container_memory_working_set_bytes{id="/"}`:                                       {32 * mib, machine.Memory},
		`sum(container_memory_working_set_bytes{pod="web", container!=""})`:                {32 * mib, 60 * mib},
		`container_memory_working_set_bytes{pod="web", image=""}`:                          {32 * mib, 60 * mib},
		`pod_memory_working_set_bytes{pod="web"}`:                                          {32 * mib, 60 * mib},
		`container_spec_memory_limit_bytes{pod="web", container="app"}`:                    {128 * mib, 128 * mib},
		`container_cpu_usage_seconds_total{pod="web", image="` + image + `"}`:              {0.3, 2},
		`sum(rate(container_cpu_usage_seconds_total{` + cadvisor + `, pod="busy"}[6s]))`:   {0.05, 0.15},
		`container_spec_cpu_quota{container="app"} / container_spec_cpu_period`:            {0.1, 0.1},
		`container_cpu_cfs_throttled_periods_total{container="app"} > bool 0`:              {1, 1},
		`count(container_network_receive_bytes_total{` + cadvisor + `, interface="eth0"})`: {3, 3},

		`count(container_memory_rss{container!=""} * on (namespace, pod) group_left (node) kube_pod_info{node!=""})`: {3, 3},
	} {
		plain.await(query, want[0], want[1])
	}

	n.Call(http.StatusOK, "DELETE", "/pods/default/busy?wait=3m", "")
	plain.awaitValue(`absent({pod="busy"})`, 1)
}

// awaitSummary reads the JSON as the kubelet's clients do.
func awaitSummary(n *node.Node) {
	type figures struct {
		CPU    struct{ UsageNanoCores float64 }
		Memory struct{ WorkingSetBytes, AvailableBytes float64 }
	}
	n.Eventually("the summary shows the pods' work", func() bool {
		var summary struct {
			Pods []struct {
				PodRef     struct{ Name string }
				Containers []figures
			}
		}
		n.Must(json.Unmarshal([]byte(n.Get("/stats/summary")), &summary))
		apps := map[string]figures{}
		for _, pod := range summary.Pods {
			for _, app := range pod.Containers {
				apps[pod.PodRef.Name] = app
			}
		}
		rate, memory := apps["busy"].CPU.UsageNanoCores, apps["web"].Memory
		return len(apps) == 3 && 50e6 < rate && rate < 150e6 && memory.WorkingSetBytes > 32*mib && memory.WorkingSetBytes+memory.AvailableBytes == 128*mib
	})
}
