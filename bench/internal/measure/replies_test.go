package measure

import (
	"maps"
	"testing"
	"time"
)

func TestOnlyPodsWithFiguresCount(t *testing.T) {
	replies := map[string]string{
		"/stats/summary": `{"pods": [{"podRef": {"name": "bare"}}, {"podRef": {"name": "half"}, "containers": [{"cpu": {"time": "1970-01-01T00:00:09Z"}}]},
			{"podRef": {"name": "web"}, "containers": [{"cpu": {"time": "1970-01-01T00:00:09Z"}, "memory": {"time": "1970-01-01T00:00:07.5Z"}}]}]}`,
		"/metrics/cadvisor": `# TYPE container_cpu_usage_seconds_total counter
container_cpu_usage_seconds_total{container="",id="/",pod="bare"} 1 9000
container_cpu_usage_seconds_total{container="app",id="/a",pod="web"} 1e-3 7500
container_memory_rss{container="app",id="/b",pod="half"} 1 9000
`,
	}
	for _, route := range statsRoutes {
		got, err := route.parse([]byte(replies[route.path]))
		if err != nil || !maps.EqualFunc(got, sampled{"web": time.UnixMilli(7500)}, time.Time.Equal) {
			t.Errorf("%s: got %v (%v)", route.path, got, err)
		}
	}
}

func TestOnlyAdoptedPodsCountAsReady(t *testing.T) {
	got, err := countReady([]byte(`{"items": [
		{"status": {"phase": "Running", "containerStatuses": [{"ready": true}]}},
		{"status": {"phase": "Running", "containerStatuses": [{"ready": true, "restartCount": 1}]}},
		{"status": {"phase": "Running", "containerStatuses": [{"ready": false}]}},
		{"status": {"phase": "Pending", "containerStatuses": [{"ready": true}]}},
		{"status": {"phase": "Running"}}]}`))
	if err != nil || got != 1 {
		t.Errorf("got %d (%v), want 1", got, err)
	}
}
