// Package footprint gives the system back the memory that a program has done with.
package footprint

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/golang/glog"
)

const (
	lookEvery = 2 * time.Second
	// A program that allocates less than quietBytes between two looks is at rest.
	quietBytes = 256 << 10
	// worthwhileBytes must have been allocated before another collection pays.
	worthwhileBytes = 4 << 20
)

// Tend gives back the heap's free pages and unmaps the program's own whenever a
// burst of work has ended, until ctx ends. Go's runtime would keep the first
// until its next collections, which in an idle program are minutes away.
func Tend(ctx context.Context) { tend(ctx, allocated, release) }

func tend(ctx context.Context, allocated func() uint64, release func()) {
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	var atRelease uint64
	for atLook := allocated(); ; {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
		}
		now := allocated()
		if now-atLook < quietBytes && now-atRelease >= worthwhileBytes {
			release()
			atRelease = now
		}
		atLook = now
	}
}

func release() {
	// Pools give up their contents, and stacks their room, over two collections.
	runtime.GC()
	debug.FreeOSMemory()
	if err := unmapProgram(); err != nil {
		glog.V(2).Info(err)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
