package backoff

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestDelay(t *testing.T) {
	for _, test := range []struct {
		failures      int
		ceiling, want time.Duration
	}{
		{0, time.Minute, 0},
		{1, time.Minute, time.Second},
		{6, time.Minute, 32 * time.Second},
		{7, time.Minute, time.Minute},
		{1, time.Millisecond, time.Millisecond},
		{math.MaxInt, math.MaxInt64, math.MaxInt64},
	} {
		if got := Delay(test.failures, time.Second, test.ceiling); got != test.want {
			t.Errorf("Delay(%d, 1s, %s) = %s, want %s", test.failures, test.ceiling, got, test.want)
		}
	}
}

func TestOutlast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, leave := context.WithTimeout(t.Context(), time.Minute)
		defer leave()
		began := time.Now()
		patient, cancel := Outlast(ctx, time.Second)
		defer cancel()
		<-patient.Done()
		if got := time.Since(began); got != time.Minute+time.Second {
			t.Errorf("it ended after %v", got)
		}
	})
}
