package results

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestQuantiles(t *testing.T) {
	for _, c := range []struct {
		samples Samples
		want    [3]float64
	}{{Samples{40, 10, 30, 20}, [3]float64{13, 25, 37}}, {Samples{7}, [3]float64{7, 7, 7}}} {
		low, high := c.samples.Spread()
		if got := [3]float64{low, c.samples.Median(), high}; got != c.want {
			t.Errorf("p10, median and p90 of %v = %v, want %v", c.samples, got, c.want)
		}
	}
}

func TestAFailureLeavesNoSamples(t *testing.T) {
	var run Run
	key := Key{Metric: Start, Contender: Podman}
	run.Add(key, 1)
	run.Void(key, Gap{Failed, "it hung"})
	run.Add(key, 2)
	if got := run.Find(key); len(got.Samples) > 0 || got.Gap.Kind != Failed {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyOurOwnFailureFailsTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		run   Run
		fails bool
	}{
		"a peer fails":          {Run{Entrants: []Entrant{{Contender: Kubelet, Gap: Gap{Kind: Failed}}}}, false},
		"Docker is absent":      {Run{Entrants: []Entrant{{Contender: AgentOnDocker, Gap: Gap{Kind: Absent}}}}, false},
		"a floor cannot start":  {Run{Entrants: []Entrant{{Contender: CRIFloor, Gap: Gap{Kind: Failed}}}}, true},
		"the agent fails a row": {Run{Series: []Series{{Key: Key{Contender: AgentOnFake}, Gap: Gap{Kind: Failed}}}}, true},
	} {
		if err := c.run.OwnFailure(); (err != nil) != c.fails {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.json")
	if err := os.WriteFile(path, []byte(`{"format": 2}`), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "format is 2") {
		t.Errorf("got %v", err)
	}
}
