package measure

import (
	"testing"
	"time"

	"podagent/bench/internal/results"
)

func TestOnlyPodmansStallsAreSetApart(t *testing.T) {
	for _, test := range []struct {
		who    results.Contender
		length time.Duration
		want   results.Metric
	}{
		{results.Podman, 700 * time.Millisecond, results.Edit},
		{results.Podman, 3700 * time.Millisecond, results.StalledEdit},
		{results.AgentOnDocker, 3700 * time.Millisecond, results.Edit},
	} {
		if got := editMetric(test.who, test.length); got != test.want {
			t.Errorf("%s in %v counts as %s, want %s", test.who, test.length, got, test.want)
		}
	}
}
