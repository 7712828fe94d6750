package report

import (
	"encoding/json"

	"podagent/bench/internal/results"
	"podagent/bench/internal/targets"
)

type summary struct {
	results.Key
	Median float64 `json:"median"`
	P10    float64 `json:"p10"`
	P90    float64 `json:"p90"`
}

// JSON returns the run with all that the tables work out from it. results.Read takes it back.
func JSON(run *results.Run) ([]byte, error) {
	document := struct {
		*results.Run
		Summaries []summary           `json:"summaries"`
		Ratios    []ratio             `json:"ratios"`
		Targets   []targets.Judgement `json:"targets"`
	}{Run: run, Ratios: ratios(run), Targets: targets.Judge(run)}
	for _, series := range run.Series {
		if len(series.Samples) > 0 {
			low, high := series.Samples.Spread()
			document.Summaries = append(document.Summaries, summary{series.Key, series.Samples.Median(), low, high})
		}
	}
	encoded, err := json.MarshalIndent(document, "", " ")
	return append(encoded, '\n'), err
}
