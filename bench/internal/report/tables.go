// Package report words a run as Markdown, as JSON and as a chart.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podagent/bench/internal/results"
	"podagent/bench/internal/targets"
)

// Tables returns the whole run as Markdown.
func Tables(run *results.Run) string {
	text := fmt.Sprintf("%s.\nAll storage and root directories are on %s. Many pods are %d, and the idle watch is %g s. The run took %v.\n"+
		"Figures are medians, with the 10th and 90th percentile.\n",
		run.Machine, run.FileSystem, run.Pods, run.IdleSeconds, time.Duration(run.Seconds)*time.Second)
	text += entrants(run)
	for _, s := range sections {
		var rows [][]string
		for _, contender := range results.Contenders {
			rows = appendRow(rows, run, results.Key{Contender: contender}, s.columns, contender.Title())
		}
		text += section(s.title, headings(s.columns, column.heading, "Contender"), rows)
	}
	return text + scaling(run) + ratioTable(run) + verdicts(run) + gaps(run)
}

func headings(columns []column, word func(column) string, first ...string) []string {
	for _, c := range columns {
		first = append(first, word(c))
	}
	return first
}

// appendRow adds nothing if every cell is empty.
func appendRow(rows [][]string, run *results.Run, key results.Key, columns []column, first ...string) [][]string {
	var cells []string
	for _, c := range columns {
		key.Metric = c.metric
		cells = append(cells, cell(run.Find(key)))
	}
	if strings.Join(cells, "") == "" {
		return rows
	}
	return append(rows, slices.Concat(first, cells))
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func entrants(run *results.Run) string {
	var rows [][]string
	for _, e := range run.Entrants {
		row := []string{e.Contender.Title(), e.Setup, "", ""}
		if e.Width > 0 {
			row[2] = fmt.Sprint(e.Width)
		}
		if e.Gap != (results.Gap{}) {
			row[3] = fmt.Sprintf("%s: %s", e.Gap.Kind, firstLine(e.Gap.Reason))
		}
		rows = append(rows, row)
	}
	return section("Contenders", []string{"Contender", "Versions, OCI runtime and storage", "Pods at a time", "State"}, rows)
}

func scaling(run *results.Run) string {
	var rows [][]string
	for _, contender := range []results.Contender{results.AgentOnDocker, results.DockerFloor, results.AgentOnFake} {
		for _, size := range run.Sizes(contender) {
			rows = appendRow(rows, run, results.Key{Contender: contender, Size: size}, scaleColumns, contender.Title(), fmt.Sprint(size))
		}
	}
	return section("Scaling", headings(scaleColumns, column.heading, "Contender", "Pods"), rows)
}

func ratioTable(run *results.Run) string {
	var rows [][]string
	for _, r := range ratios(run) {
		pair := r.Contender.Title() + " / " + r.Over.Title()
		if len(rows) == 0 || rows[len(rows)-1][0] != pair {
			rows = append(rows, append([]string{pair}, make([]string, len(compared))...))
		}
		rows[len(rows)-1][1+slices.IndexFunc(compared, func(c column) bool { return c.metric == r.Metric })] = figure(r.Value) + "x"
	}
	return section("Ratios", headings(compared, func(c column) string { return c.title }, "Medians"), rows)
}

func verdicts(run *results.Run) string {
	var rows [][]string
	for _, j := range targets.Judge(run) {
		found := figure(j.Found) + " " + j.Unit
		switch {
		case j.Verdict == targets.NotMeasured:
			found = ""
		case j.Unit == "x":
			found = figure(j.Found) + "x"
		}
		rows = append(rows, []string{j.Contender.Title(), j.Work, j.Target, found, string(j.Verdict)})
	}
	return section("Targets", []string{"Contender", "Work", "Target", "Found", "Verdict"}, rows)
}

// gaps gives each reason once.
func gaps(run *results.Run) string {
	var rows [][]string
	for _, series := range run.Series {
		row := []string{series.Contender.Title(), string(series.Gap.Kind), firstLine(series.Gap.Reason)}
		if series.Gap != (results.Gap{}) && !slices.ContainsFunc(rows, func(other []string) bool { return slices.Equal(row, other) }) {
			rows = append(rows, row)
		}
	}
	return section("Not measured", []string{"Contender", "Shown as", "Reason"}, rows)
}
