package footprint

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestMemoryIsReleasedOnceAfterEachBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var bytes, releases atomic.Uint64
		collections := make(chan struct{})
		go scavenger{allocated: bytes.Load, nextCollection: func() <-chan struct{} { return collections }, release: func() { releases.Add(1) }}.run(ctx)
		for _, step := range []struct {
			name               string
			collects           bool
			periods            int
			eachPeriod, wanted uint64
		}{
			{"starting up", false, 100, quietBytes, 0},
			{"started", false, 1, 0, 1},
			{"a collection with nothing to give back", true, 3, 0, 1},
			{"a trickle, which nothing watches", false, 100, quietBytes / 2, 1},
			{"the collection that it leads to", true, 1, 0, 2},
			{"a burst", true, 100, quietBytes, 2},
			{"its end", false, 100, 0, 3},
		} {
			if step.collects {
				collections <- struct{}{}
			}
			synctest.Wait()
			for range step.periods {
				bytes.Add(step.eachPeriod)
				time.Sleep(quietTime)
				synctest.Wait()
			}
			if got := releases.Load(); got != step.wanted {
				t.Fatalf("%s: %d releases so far, want %d", step.name, got, step.wanted)
			}
		}
	})
}

func TestCollectionIsNoticed(t *testing.T) {
	collected := nextCollection()
	runtime.GC()
	select {
	case <-collected:
	case <-time.After(time.Minute):
		t.Error("no word of the collection")
	}
}
