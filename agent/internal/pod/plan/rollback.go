package plan

// Rollback records that a version was given up for the one before it. A worker
// keeps one for its pod, and a controller for its workload. It is stored.
type Rollback struct {
	// From identifies what was given up. It is empty if nothing was.
	From    string `json:"from"`
	Message string `json:"message"`
	Retry   Retry  `json:"retry,omitempty"`
}

// Retry says whether a version that was rolled back gets another try unasked.
type Retry string

// The values are stored.
const (
	RetryNever Retry = ""
	// RetryIfBothFail is for a version that could not be started, which may have been the machine's fault.
	RetryIfBothFail Retry = "ifBothFail"
	// RetryWhenAvailable follows once the earlier version has failed to start too.
	RetryWhenAvailable Retry = "whenAvailable"
)

// Reconsider takes in how the earlier version fares, and ends a rollback whose
// cause has turned out not to be the new version's.
func (r *Rollback) Reconsider(fails, available bool) {
	switch {
	case r.Retry == RetryIfBothFail && fails:
		r.Retry = RetryWhenAvailable
	case r.Retry == RetryWhenAvailable && available:
		*r = Rollback{}
	}
}
