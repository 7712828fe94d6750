package results

import (
	"slices"
	"time"
)

// Samples are the values of one metric, in the order in which they were taken.
// The statistics need at least one.
type Samples []float64

// Milliseconds is the unit of every time in the results.
func Milliseconds(length time.Duration) float64 { return float64(length) / float64(time.Millisecond) }

// quantile interpolates between the two nearest samples.
func (s Samples) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	position := q * float64(len(s)-1)
	below := int(position)
	above := min(below+1, len(s)-1)
	return sorted[below] + (position-float64(below))*(sorted[above]-sorted[below])
}

// Median returns the 50th percentile.
func (s Samples) Median() float64 { return s.quantile(0.5) }

// Spread returns the 10th and the 90th percentile.
func (s Samples) Spread() (low, high float64) { return s.quantile(0.1), s.quantile(0.9) }

// Times returns each sample multiplied by factor.
func (s Samples) Times(factor float64) Samples {
	scaled := make(Samples, len(s))
	for i, value := range s {
		scaled[i] = value * factor
	}
	return scaled
}
