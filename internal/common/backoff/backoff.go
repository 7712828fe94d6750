// Package backoff holds the delay arithmetic that every retry shares.
package backoff

import (
	"context"
	"time"
)

// Delay is the wait after the given number of failures in a row: nothing for
// none, then first, doubling up to ceiling.
func Delay(failures int, first, ceiling time.Duration) time.Duration {
	if failures <= 0 {
		return 0
	}
	delay := first
	for ; failures > 1 && delay < ceiling; failures-- {
		if delay > ceiling/2 {
			return ceiling
		}
		delay *= 2
	}
	return min(delay, ceiling)
}

// Sleep waits for delay, and reports false if ctx ended first.
func Sleep(ctx context.Context, delay time.Duration) bool {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Earliest returns the earlier of two times, where the zero time means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Alarm returns a channel that fires at the given time, or never for the zero time.
func Alarm(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	return time.After(time.Until(at))
}

// Outlast returns a context that ends some time after ctx does, for a call
// that is better finished than cut off.
func Outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(patient, by)
		cancel()
	})
	return patient, func() { stop(); cancel() }
}
