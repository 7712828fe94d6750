package targets

import "podagent/bench/internal/results"

// Verdict says how a run stands to a target.
type Verdict string

// The verdicts.
const (
	Met    Verdict = "met"
	Tie    Verdict = "tie"
	Missed Verdict = "missed"
	// TooSmall is for a run with fewer pods, seconds or samples than the target is about.
	TooSmall Verdict = "run too small"
	// NotMeasured is for a target of which one side is absent or has failed.
	NotMeasured Verdict = "not measured"
)

// atMost compares medians. They tie if either lies inside the other's spread.
func atMost(value, limit results.Samples) Verdict {
	switch {
	case inside(value.Median(), limit) || inside(limit.Median(), value):
		return Tie
	case value.Median() <= limit.Median():
		return Met
	}
	return Missed
}

func inside(value float64, s results.Samples) bool {
	low, high := s.Spread()
	return low < high && low <= value && value <= high
}
