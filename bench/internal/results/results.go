// Package results holds what a run has measured, and its form as JSON.
package results

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"
)

// Format is the version of the JSON.
const Format = 1

// Run is one invocation of the benchmark.
type Run struct {
	Format  int       `json:"format"`
	Began   time.Time `json:"began"`
	Seconds float64   `json:"seconds"`
	Machine string    `json:"machine"`
	// FileSystem holds every runtime's storage and every agent's root directory.
	FileSystem  string    `json:"fileSystem"`
	Pods        int       `json:"pods"`
	Services    int       `json:"services"`
	IdleSeconds float64   `json:"idleSeconds"`
	Entrants    []Entrant `json:"contenders"`
	Series      []Series  `json:"series"`
}

// Entrant is a contender that was asked for.
type Entrant struct {
	Contender Contender `json:"contender"`
	// Setup gives versions and storage.
	Setup string `json:"setup,omitempty"`
	// Width is the number of pods that it was driven to start at a time, if the benchmark chose that.
	Width int `json:"width,omitempty"`
	Gap   Gap `json:"gap,omitzero"`
}

// Gap says why something was not measured.
type Gap struct {
	Kind   GapKind `json:"kind"`
	Reason string  `json:"reason"`
}

// GapKind is also the word that is shown in place of a figure.
type GapKind string

// The kinds of gap.
const (
	Absent GapKind = "absent"
	Failed GapKind = "failed"
	// Unable is for a contender that has no such thing to measure.
	Unable GapKind = "n/a"
)

// Key says what a series is of.
type Key struct {
	Metric    Metric    `json:"metric"`
	Contender Contender `json:"contender"`
	// Size is the number of pods, for the metrics of scaling only.
	Size int `json:"size,omitempty"`
}

// Series has samples or a gap, never both.
type Series struct {
	Key
	Samples Samples `json:"samples,omitempty"`
	Gap     Gap     `json:"gap,omitzero"`
}

// Find returns an empty series if the run has none for key.
func (r *Run) Find(key Key) Series {
	if i := r.index(key); i >= 0 {
		return r.Series[i]
	}
	return Series{Key: key}
}

func (r *Run) index(key Key) int {
	return slices.IndexFunc(r.Series, func(s Series) bool { return s.Key == key })
}

func (r *Run) put(series Series) {
	if i := r.index(series.Key); i >= 0 {
		r.Series[i] = series
	} else {
		r.Series = append(r.Series, series)
	}
}

// Add appends samples, unless the series has a gap.
func (r *Run) Add(key Key, values ...float64) {
	if series := r.Find(key); series.Gap == (Gap{}) {
		series.Samples = append(series.Samples, values...)
		r.put(series)
	}
}

// Void drops a series' samples, as those that came before a failure would flatter it.
func (r *Run) Void(key Key, gap Gap) { r.put(Series{Key: key, Gap: gap}) }

// Entrant returns nil for a contender that was not asked for.
func (r *Run) Entrant(contender Contender) *Entrant {
	if i := slices.IndexFunc(r.Entrants, func(e Entrant) bool { return e.Contender == contender }); i >= 0 {
		return &r.Entrants[i]
	}
	return nil
}

// Sizes returns the numbers of pods that a contender was scaled to, in rising order.
func (r *Run) Sizes(contender Contender) (sizes []int) {
	for _, series := range r.Series {
		if series.Contender == contender && series.Size > 0 {
			sizes = append(sizes, series.Size)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// OwnFailure returns an error if podagent or a floor has failed. A peer's failure is only a result.
func (r *Run) OwnFailure() error {
	gaps := slices.Clone(r.Entrants)
	for _, series := range r.Series {
		gaps = append(gaps, Entrant{Contender: series.Contender, Gap: series.Gap})
	}
	if i := slices.IndexFunc(gaps, func(e Entrant) bool { return e.Gap.Kind == Failed && !e.Contender.IsPeer() }); i >= 0 {
		return fmt.Errorf("%s failed", gaps[i].Contender.Title())
	}
	return nil
}

// Read loads a run from a file of JSON.
func Read(path string) (*Run, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var run Run
	if err := json.Unmarshal(data, &run); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if run.Format != Format {
		return nil, fmt.Errorf("cannot read %s: its format is %d, not %d", path, run.Format, Format)
	}
	return &run, nil
}
