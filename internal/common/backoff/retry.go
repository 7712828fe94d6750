package backoff

import "time"

const (
	firstRetry = 200 * time.Millisecond
	// Slowest suits what only a person can mend.
	Slowest = 30 * time.Second
)

// Retry is a run of failed attempts, with the time of the next. The zero value is none.
type Retry struct {
	Err   error
	Count int
	At    time.Time
}

// Note takes in how an attempt has ended.
func (r *Retry) Note(err error, slowest time.Duration) {
	if err == nil {
		*r = Retry{}
		return
	}
	*r = Retry{err, r.Count + 1, time.Now().Add(Delay(r.Count+1, firstRetry, slowest))}
}

// IsDue reports whether an attempt may be made now.
func (r *Retry) IsDue() bool { return !time.Now().Before(r.At) }
