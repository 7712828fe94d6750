package stats

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"podagent/agent/usage"
)

const (
	historyLength = 60
	// readTimeout bounds a reading together with the wait for the one before it.
	readTimeout = 10 * time.Second
	// clockTolerance is under the least gap between two samples, so their
	// timestamps always rise.
	clockTolerance = sampleInterval / 4
)

// instant is a moment on the wall clock, which can be set, and on the
// monotonic one, which cannot.
type instant struct {
	wall    time.Time
	elapsed time.Duration
}

type clock func() instant

func systemClock() clock {
	start := time.Now()
	return func() instant {
		now := time.Now()
		return instant{wall: now.Round(0), elapsed: now.Sub(start)}
	}
}

// jumpedSince tells that the wall clock was set, or the machine was suspended.
func (i instant) jumpedSince(earlier instant) bool {
	return (i.wall.Sub(earlier.wall) - (i.elapsed - earlier.elapsed)).Abs() > clockTolerance
}

// meter reads one subject, for one caller at a time. pod is the subject's pod
// as last known.
type meter interface {
	read(ctx context.Context, pod Pod) (reading, error)
}

type sample struct {
	at instant
	figures
}

// series is the history of one subject.
type series struct {
	now clock
	// asked is the tracker's, under its lock.
	asked time.Duration
	// lock is over the fields below.
	lock    *semaphore.Weighted
	meter   meter
	history []sample
	limits  usage.Limits
}

// current returns the history, oldest first and never empty. It ends in a
// fresh sample, unless that would lie beyond a non-zero end anyway.
func (s *series) current(ctx context.Context, pod Pod, end time.Time) ([]sample, usage.Limits, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return nil, usage.Limits{}, err
	}
	defer s.lock.Release(1)
	now := s.now()
	age, known := s.age(now)
	past := !end.IsZero() && end.Before(now.wall)
	if !known || age >= sampleInterval && !past {
		if err := s.record(ctx, pod); err != nil {
			return nil, usage.Limits{}, err
		}
	}
	return slices.Clone(s.history), s.limits, nil
}

// extend adds a sample, unless one is being taken or has just been.
func (s *series) extend(ctx context.Context, pod Pod) error {
	if !s.lock.TryAcquire(1) {
		return nil
	}
	defer s.lock.Release(1)
	if age, known := s.age(s.now()); known && age < sampleInterval/2 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return s.record(ctx, pod)
}

// shrink frees all but the newest sample, from which the next query gets a
// rate. It fails while the series is in use.
func (s *series) shrink() bool {
	if !s.lock.TryAcquire(1) {
		return false
	}
	defer s.lock.Release(1)
	if n := len(s.history); n > 1 {
		s.history = []sample{s.history[n-1]}
	}
	return true
}

// age is that of the newest sample, if there is one since the clock last jumped.
func (s *series) age(now instant) (age time.Duration, known bool) {
	if len(s.history) == 0 {
		return 0, false
	}
	newest := s.history[len(s.history)-1].at
	return now.elapsed - newest.elapsed, !now.jumpedSince(newest)
}

func (s *series) record(ctx context.Context, pod Pod) error {
	got, err := s.meter.read(ctx, pod)
	if err != nil {
		return err
	}
	now := s.now()
	if _, known := s.age(now); !known {
		// Timestamps from before a jump cannot be compared with new ones.
		s.history = nil
	}
	if len(s.history) == historyLength {
		s.history = slices.Delete(s.history, 0, 1)
	}
	s.history = append(s.history, sample{at: now, figures: got.figures})
	s.limits = got.limits
	return nil
}
