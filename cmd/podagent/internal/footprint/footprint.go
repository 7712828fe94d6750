// Package footprint gives the system back the memory that a program has done with.
package footprint

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"podagent/internal/common/backoff"
)

const (
	// A program that allocates less than quietBytes in quietTime is at rest.
	quietBytes = 512 << 10
	quietTime  = 2 * time.Second
	// worthwhileBytes must have been allocated before another release pays.
	worthwhileBytes = 4 << 20
)

// FreeAfterBursts gives back the heap's free pages whenever a burst of work has
// ended, until ctx ends. Go's runtime would keep them until its next
// collections, which in an idle program are minutes away.
func FreeAfterBursts(ctx context.Context) {
	scavenger{allocated: allocated, nextCollection: nextCollection, release: release}.run(ctx)
}

type scavenger struct {
	// allocated counts bytes since the program began.
	allocated      func() uint64
	nextCollection func() <-chan struct{}
	release        func()
}

// run has no timer while at rest: a burst shows by the collection that it causes.
func (s scavenger) run(ctx context.Context) {
	for atRelease := uint64(0); s.awaitRest(ctx); {
		if now := s.allocated(); now-atRelease >= worthwhileBytes {
			s.release()
			atRelease = now
		}
		select {
		case <-ctx.Done():
		case <-s.nextCollection():
		}
	}
}

// awaitRest reports false if ctx ends first.
func (s scavenger) awaitRest(ctx context.Context) bool {
	for before := s.allocated(); backoff.Sleep(ctx, quietTime); {
		now := s.allocated()
		if now-before < quietBytes {
			return true
		}
		before = now
	}
	return false
}

func release() {
	// Pools give up their contents, and stacks their room, over two collections.
	runtime.GC()
	debug.FreeOSMemory()
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	// An object with no pointer in it might share its block with a live one.
	runtime.AddCleanup(new(*byte), func(collected chan struct{}) { close(collected) }, collected)
	return collected
}
