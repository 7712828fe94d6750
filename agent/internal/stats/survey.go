package stats

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"podagent/agent/usage"
)

const (
	// maxSnapshotAge leaves a reply time to arrive before its figures are 2 s old.
	maxSnapshotAge = 1800 * time.Millisecond
	// refreshAge is when a snapshot that is handed out is also renewed, so that
	// a caller who comes every second never waits.
	refreshAge = 500 * time.Millisecond
	// headStart lets that caller's reply go out before the renewal takes a core.
	headStart = 50 * time.Millisecond
)

// Survey measures everything at once. It has no timer: only a call makes it read.
type Survey struct {
	pods    func() []Pod
	now     clock
	sweeper *sweeper

	sweeps singleflight.Group
	// latest is nil before the first sweep, and after one that failed.
	latest atomic.Pointer[edition]
}

// edition is a snapshot, with when and of what it was taken.
type edition struct {
	began    instant
	pods     []Pod
	snapshot *usage.Snapshot
}

// Survey returns a survey that has read nothing yet.
func (c *Collector) Survey(nodeName, rootDir string) *Survey {
	return &Survey{pods: c.sortedPods, now: c.tracker.now, sweeper: &sweeper{host: c.host, now: c.tracker.now, nodeName: nodeName, rootDir: rootDir}}
}

func (c *Collector) sortedPods() []Pod {
	return slices.SortedFunc(slices.Values(c.pods()), func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// Current returns the latest snapshot if that is fresh and of what runs now,
// and otherwise waits for the next.
func (s *Survey) Current(ctx context.Context) (*usage.Snapshot, error) {
	pods := s.pods()
	got, err := s.choose(ctx, pods)
	// A sweep that was under way may have begun before a pod came or went.
	if err == nil && !sameProcesses(got.pods, pods) {
		got, err = s.choose(ctx, s.pods())
	}
	return got.snapshot, err
}

func (s *Survey) choose(ctx context.Context, pods []Pod) (edition, error) {
	if now, latest := s.now(), s.latest.Load(); latest != nil && !now.jumpedSince(latest.began) && sameProcesses(latest.pods, pods) {
		if age := now.elapsed - latest.began.elapsed; age < maxSnapshotAge {
			if age >= refreshAge {
				s.renew(headStart)
			}
			return *latest, nil
		}
	}
	select {
	case result := <-s.renew(0):
		return result.Val.(edition), result.Err
	case <-ctx.Done():
		return edition{}, ctx.Err()
	}
}

// renew joins the sweep that is under way, or begins one after a delay. That
// serves every caller who waits, so it outlives the one who set it off.
func (s *Survey) renew(delay time.Duration) <-chan singleflight.Result {
	return s.sweeps.DoChan("", func() (_ any, err error) {
		time.Sleep(delay)
		ctx := context.Background()
		s.sweeper.ensureBaseline(ctx, s.pods())
		e := edition{began: s.now(), pods: s.pods()}
		if e.snapshot, err = s.sweeper.sweep(ctx, e.pods); err != nil {
			s.latest.Store(nil)
		} else {
			s.latest.Store(&e)
		}
		return e, err
	})
}

func sameProcesses(a, b []Pod) bool {
	same := func(a, b Process) bool { return a.ID == b.ID && a.PID == b.PID }
	return slices.EqualFunc(a, b, func(a, b Pod) bool {
		return a.PodIdentity == b.PodIdentity && same(a.Sandbox, b.Sandbox) && slices.EqualFunc(a.Containers, b.Containers, same)
	})
}
