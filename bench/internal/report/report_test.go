package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"podagent/bench/internal/results"
)

func example() *results.Run {
	run := &results.Run{Format: results.Format, Machine: "2 x <cores>", FileSystem: "ext4", Pods: 50, Entrants: []results.Entrant{
		{Contender: results.DockerFloor, Setup: "Docker 1, overlay2", Width: 4},
		{Contender: results.Kubelet, Gap: results.Gap{Kind: results.Absent, Reason: "kubelet is not installed"}},
	}}
	run.Add(results.Key{Metric: results.Start, Contender: results.AgentOnDocker}, 300, 400, 400, 400, 500)
	run.Add(results.Key{Metric: results.Start, Contender: results.DockerFloor}, 800, 800, 800, 800, 800)
	run.Add(results.Key{Metric: results.Edit, Contender: results.AgentOnDocker}, 100)
	run.Add(results.Key{Metric: results.ScaleMemory, Contender: results.AgentOnFake, Size: 100}, 1.5)
	run.Add(results.Key{Metric: results.ScaleStart, Contender: results.DockerFloor, Size: 25}, 9000)
	run.Void(results.Key{Metric: results.Edit, Contender: results.Podman}, results.Gap{Kind: results.Failed, Reason: "a | b\nthe log"})
	run.Void(results.Key{Metric: results.Restart, Contender: results.Podman}, results.Gap{Kind: results.Unable, Reason: "no process"})
	return run
}

func TestTables(t *testing.T) {
	tables := Tables(example())
	var lines []string
	for line := range strings.Lines(tables) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	for _, want := range []string{
		"| Docker floor | Docker 1, overlay2 | 4 | |",
		"| kubelet | | | absent: kubelet is not installed |",
		"| Contender | Start, ms | Edit, ms |",
		"| podagent on Docker | 400 (340-460) | 100 |",
		"| podman | | failed |",
		"| podman | n/a |",
		"| Docker floor | 25 | 9000 | |",
		"| podagent on the fake | 100 | | 1.50 |",
		"| podagent on Docker / Docker floor | 0.500x |",
		"| podagent on Docker | Manifest to first instruction | at most 0.7x Docker floor | 0.500x | met |",
		"| podagent on Docker | Edit to new version running | at most 0.4x podman | | not measured |",
		`| podman | failed | a \| b |`,
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("no line %s in:\n%s", want, tables)
		}
	}
}

func TestJSONGivesTheSameTablesBack(t *testing.T) {
	encoded, err := JSON(example())
	path := filepath.Join(t.TempDir(), "run.json")
	if err != nil || os.WriteFile(path, encoded, 0o644) != nil {
		t.Fatal("cannot write the JSON:", err)
	}
	run, err := results.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := Tables(run), Tables(example()); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	for _, want := range []string{`"median": 400`, `"p90": 460`, `"value": 0.5`, `"verdict": "met"`} {
		if !strings.Contains(string(encoded), want) {
			t.Errorf("no %s in %s", want, encoded)
		}
	}
}

func TestChartsBarsAreToScale(t *testing.T) {
	var svg struct {
		Bars []struct {
			Texts []string `xml:"text"`
			Rect  struct {
				Width float64 `xml:"width,attr"`
			} `xml:"rect"`
		} `xml:"g"`
	}
	if err := xml.Unmarshal(Chart(example()), &svg); err != nil || len(svg.Bars) != 4 {
		t.Fatalf("got %+v (%v), want 4 bars", svg, err)
	}
	if agent, floor := svg.Bars[0], svg.Bars[1]; floor.Rect.Width != longestBar || agent.Rect.Width != longestBar/2.0 || agent.Texts[1] != "400" {
		t.Errorf("400 and 800 are drawn as %+v and %+v", agent, floor)
	}
	if got := svg.Bars[3].Texts; !slices.Equal(got, []string{"podman", "failed"}) {
		t.Errorf("a failure is drawn as %q", got)
	}
}
