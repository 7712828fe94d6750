package footprint

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestMemoryIsReleasedOnceAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var bytes, releases atomic.Uint64
		go tend(ctx, bytes.Load, func() { releases.Add(1) })
		synctest.Wait()
		for _, step := range []struct {
			name                string
			looks               int
			eachLook, wantTotal uint64
		}{
			{"nothing to give back", 3, 0, 0},
			{"busy", 100, quietBytes, 0},
			{"the burst has ended", 1, 0, 1},
			{"still at rest", 100, 0, 1},
			{"a trickle", 63, worthwhileBytes / 64, 1},
			{"the trickle has added up", 1, worthwhileBytes / 64, 2},
		} {
			for range step.looks {
				bytes.Add(step.eachLook)
				time.Sleep(lookEvery)
				synctest.Wait()
			}
			if got := releases.Load(); got != step.wantTotal {
				t.Fatalf("%s: %d releases so far, want %d", step.name, got, step.wantTotal)
			}
		}
	})
}
