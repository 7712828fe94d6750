package main

import (
	"fmt"
	"slices"
	"time"

	"podagent/bench/internal/report"
)

type result struct {
	machines int
	alone    []time.Duration
	load     batch
}

// spread gives the median and p99 by nearest rank.
func spread(delays []time.Duration) string {
	sorted := slices.Sorted(slices.Values(delays))
	milliseconds := func(percent int) float64 { return sorted[(len(sorted)*percent+99)/100-1].Seconds() * 1000 }
	return fmt.Sprintf("%.1f ms (%.1f)", milliseconds(50), milliseconds(99))
}

func table(results []result) string {
	rows := [][]string{{"Machines", "Creates/s", "Delivered/s", "Create to machine, alone: median (p99)", "Under load: median (p99)"}}
	for _, r := range results {
		rate := func(length time.Duration) string {
			return fmt.Sprintf("%.0f", float64(len(r.load.delays))/length.Seconds())
		}
		rows = append(rows, []string{fmt.Sprint(r.machines), rate(r.load.created), rate(r.load.delivered), spread(r.alone), spread(r.load.delays)})
	}
	return report.Table(rows...)
}
