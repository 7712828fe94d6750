package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// The idle targets hold for at least this many pods, watched for this long.
const (
	targetPods = 50
	targetIdle = 30 * time.Second
)

type samples []float64

func (s *samples) addDuration(length time.Duration) {
	*s = append(*s, float64(length)/float64(time.Millisecond))
}

// quantile interpolates between the two nearest samples.
func (s samples) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	position := q * float64(len(s)-1)
	below := int(position)
	above := min(below+1, len(s)-1)
	return sorted[below] + (position-float64(below))*(sorted[above]-sorted[below])
}

func (s samples) median() float64 { return s.quantile(0.5) }

func (s samples) format(decimals int, unit string) string {
	return fmt.Sprintf("%.*f %s (%.*f-%.*f)", decimals, s.median(), unit, decimals, s.quantile(0.1), decimals, s.quantile(0.9))
}

type results struct {
	start, crash comparison
	idle         idleResults
}

type row struct{ measure, agent, floor, ratio, target, verdict string }

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

func (c comparison) row(measure string, most float64) row {
	ratio := c.agent.median() / c.floor.median()
	return row{
		measure, c.agent.format(0, "ms"), c.floor.format(0, "ms"),
		fmt.Sprintf("%.3fx", ratio), fmt.Sprintf("<= %gx", most), verdict(ratio <= most),
	}
}

func (r results) rows(s settings) []row {
	// A smaller run can miss an idle target, but cannot show that it is met.
	atScale := func(met bool) string {
		if met && (s.pods < targetPods || s.idleFor < targetIdle) {
			return "run too small"
		}
		return verdict(met)
	}
	underOne := func(measure string, values samples, unit string) row {
		return row{measure, values.format(3, unit), "", "", "< 1 " + unit, verdict(values.median() < 1)}
	}
	idle := r.idle
	return []row{
		r.start.row("Post to first instruction", 1.1),
		r.crash.row("Crash to running again", 1.25),
		{"Idle CPU", fmt.Sprintf("%.2f millicores", idle.millicores), "", "", "<= 5 millicores", atScale(idle.millicores <= 5)},
		{"Idle resident memory", idle.residentMiB.format(1, "MiB"), "", "", "<= 35 MiB", atScale(idle.residentMiB.median() <= 35)},
		underOne("Private memory of a sandbox", idle.sandboxMiB, "MiB"),
		underOne("/podInfo, open connection", idle.podInfo, "ms"),
		underOne("/podInfo, new connection", idle.podInfoNewConnection, "ms"),
	}
}

// printTable writes Markdown that also reads well on a terminal.
func printTable(out io.Writer, rows []row) error {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	heading := []row{{"Measure", "podagent: median (p10-p90)", "Floor", "Ratio", "Target", "Result"}, {"---", "---", "---", "---", "---", "---"}}
	for _, r := range append(heading, rows...) {
		fmt.Fprintf(table, "| %s\t|\n", strings.Join([]string{r.measure, r.agent, r.floor, r.ratio, r.target, r.verdict}, "\t| "))
	}
	return table.Flush()
}
