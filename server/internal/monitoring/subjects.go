package monitoring

import (
	"slices"

	"podagent/agent/usage"
	"podagent/internal/httpapi/promtext"
)

// subject is the machine, a pod or a container, with the labels of its series.
type subject struct {
	*usage.Figures
	labels promtext.Labels
}

// table writes families that have a sample for each of its subjects.
type table struct {
	w        *promtext.Writer
	subjects []subject
}

func (t *table) add(figures *usage.Figures, labels promtext.Labels) {
	t.subjects = append(t.subjects, subject{figures, labels})
}

func (t table) where(holds func(*usage.Figures) bool) table {
	t.subjects = slices.DeleteFunc(slices.Clone(t.subjects), func(s subject) bool { return !holds(s.Figures) })
	return t
}

func (t table) rows(more promtext.Labels, value func(*usage.Figures) float64) {
	for _, s := range t.subjects {
		t.w.SampleAt(s.labels, more, value(s.Figures), s.Time)
	}
}

// measured writes values with the time of their reading.
func (t table) measured(name string, kind promtext.Kind, help string, value func(*usage.Figures) float64) {
	t.w.Family(name, kind, help)
	t.rows(promtext.Labels{}, value)
}

// fixed writes values that do not depend on when they were read.
func (t table) fixed(name, help string, value func(*usage.Figures) float64) {
	t.w.Family(name, promtext.Gauge, help)
	for _, s := range t.subjects {
		t.w.Sample(s.labels, value(s.Figures))
	}
}

func (t table) startTimes() {
	t.where(func(f *usage.Figures) bool { return !f.StartTime.IsZero() }).
		fixed("container_start_time_seconds", "When it started, in Unix time.", func(f *usage.Figures) float64 { return promtext.Epoch(f.StartTime) })
}

func hasMemory(f *usage.Figures) bool     { return f.Memory != nil }
func cpuSeconds(f *usage.Figures) float64 { return f.CPU.Total.Seconds() }
func workingSet(f *usage.Figures) float64 { return float64(f.Memory.WorkingSet) }
func swap(f *usage.Figures) float64       { return float64(f.Memory.Swap) }

const (
	cpuHelp        = "CPU time used so far."
	workingSetHelp = "Memory in use, less the inactive file cache."
	swapHelp       = "Swap in use, in bytes."
	unmeasuredHelp = "1 if a running pod could not be measured, and is left out."
)
