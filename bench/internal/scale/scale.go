// Package scale measures how the agent's own cost grows with its pods. The
// agent is the real one, with a real root directory; only the runtime is fake.
package scale

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"podagent/agent/container/fake"
)

// Point is what the agent costs at one size.
type Point struct {
	Pods int
	// Start is from the moment that all pods are declared until all run.
	Start time.Duration
	// HeapBytes is the agent's live heap and stacks, without the runtime's.
	HeapBytes uint64
	// PostedEdits and FileEdits are each from a post, or from the rename of a
	// pod's file, until the new container runs.
	PostedEdits, FileEdits []time.Duration
}

// OnFake declares pods in a directory with one file for each, and then makes
// that many edits of each kind. The posts edit one further pod. Its files and
// the log of this process go under dir, which must exist. Nothing else in the
// process may allocate meanwhile, or HeapBytes is off.
func OnFake(ctx context.Context, dir string, pods, edits int) (Point, error) {
	if pods < 1 {
		return Point{}, errors.New("cannot measure fewer than one pod")
	}
	if err := flag.Set("log_dir", dir); err != nil {
		return Point{}, err
	}
	dir, err := os.MkdirTemp(dir, "scale")
	if err != nil {
		return Point{}, err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Point{}, err
	}

	machine := fake.New()
	point, withAgent, err := measure(ctx, dir, machine, pods, edits)
	if err != nil {
		return Point{}, fmt.Errorf("cannot measure %d pods on the fake runtime: %w", pods, err)
	}
	point.HeapBytes = withAgent - min(withAgent, liveBytes(machine))
	return point, nil
}

// measure also returns the memory of the whole process while the agent ran.
func measure(ctx context.Context, dir string, machine *fake.Runtime, pods, edits int) (point Point, live uint64, err error) {
	rig, err := startRig(ctx, dir, machine, pods)
	if err != nil {
		return Point{}, 0, err
	}
	defer rig.stop()
	point.Pods = pods
	if point.Start, err = rig.declareAll(ctx, pods); err != nil {
		return Point{}, 0, err
	}
	if _, err := rig.post(ctx, 0); err != nil {
		return Point{}, 0, err
	}
	for edit := range edits {
		posted, err := rig.post(ctx, edit+1)
		if err != nil {
			return Point{}, 0, err
		}
		renamed, err := rig.rename(ctx, edit*pods/edits, edit+1)
		if err != nil {
			return Point{}, 0, err
		}
		point.PostedEdits, point.FileEdits = append(point.PostedEdits, posted), append(point.FileEdits, renamed)
	}
	return point, liveBytes(machine), nil
}

func liveBytes(machine *fake.Runtime) uint64 {
	machine.ForgetHistory()
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	runtime.KeepAlive(machine)
	return stats.HeapAlloc + stats.StackInuse
}
