package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

type result struct {
	machines int
	alone    []time.Duration
	load     batch
}

// describeHardware is brief, as the agent's bench has just said the rest.
func describeHardware() string {
	load, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("%d cores for podregistry, its etcd, the writers and the machines; load %s at the start; data in %s", runtime.NumCPU(), lastMinute, os.TempDir())
}

// spread gives the median and p99 by nearest rank.
func spread(delays []time.Duration) string {
	sorted := slices.Sorted(slices.Values(delays))
	milliseconds := func(percent int) float64 { return sorted[(len(sorted)*percent+99)/100-1].Seconds() * 1000 }
	return fmt.Sprintf("%.1f ms (%.1f)", milliseconds(50), milliseconds(99))
}

// printTable writes Markdown that also reads well on a terminal.
func printTable(out io.Writer, results []result) error {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	row := func(cells ...string) { fmt.Fprintf(table, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	row("Machines", "Creates/s", "Delivered/s", "Create to machine, alone: median (p99)", "Under load: median (p99)")
	row("---", "---", "---", "---", "---")
	for _, r := range results {
		rate := func(length time.Duration) string {
			return fmt.Sprintf("%.0f", float64(len(r.load.delays))/length.Seconds())
		}
		row(fmt.Sprint(r.machines), rate(r.load.created), rate(r.load.delivered), spread(r.alone), spread(r.load.delays))
	}
	return table.Flush()
}
