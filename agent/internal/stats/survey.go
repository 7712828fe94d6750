package stats

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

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

	mu             sync.Mutex
	latest, coming *edition
}

// edition is one snapshot. Only done may be read before that is closed.
type edition struct {
	done     chan struct{}
	began    instant
	pods     []Pod
	snapshot *usage.Snapshot
	err      error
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
	wanted := s.choose(pods)
	if err := wanted.await(ctx); err != nil {
		return nil, err
	}
	// A sweep that was under way may have begun before a pod came or went.
	if !sameProcesses(wanted.pods, pods) {
		wanted = s.choose(s.pods())
		if err := wanted.await(ctx); err != nil {
			return nil, err
		}
	}
	return wanted.snapshot, nil
}

func (e *edition) await(ctx context.Context) error {
	select {
	case <-e.done:
		return e.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Survey) choose(pods []Pod) *edition {
	s.mu.Lock()
	defer s.mu.Unlock()
	age := maxSnapshotAge
	if now := s.now(); s.latest != nil && !now.jumpedSince(s.latest.began) && sameProcesses(s.latest.pods, pods) {
		age = now.elapsed - s.latest.began.elapsed
	}
	if age >= refreshAge && s.coming == nil {
		s.coming = &edition{done: make(chan struct{})}
		coming, wait := s.coming, headStart
		if age >= maxSnapshotAge {
			wait = 0
		}
		time.AfterFunc(wait, func() { s.produce(coming) })
	}
	if age < maxSnapshotAge {
		return s.latest
	}
	return s.coming
}

// produce serves every caller who waits, so it outlives the one who set it off.
func (s *Survey) produce(e *edition) {
	ctx := context.Background()
	if s.sweeper.lacksBaseline() {
		s.sweeper.takeBaseline(ctx, s.pods())
	}
	e.began, e.pods = s.now(), s.pods()
	e.snapshot, e.err = s.sweeper.sweep(ctx, e.pods)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest, s.coming = e, nil; e.err != nil {
		s.latest = nil
	}
	close(e.done)
}

func sameProcesses(a, b []Pod) bool {
	same := func(a, b Process) bool { return a.ID == b.ID && a.PID == b.PID }
	return slices.EqualFunc(a, b, func(a, b Pod) bool {
		return a.PodIdentity == b.PodIdentity && same(a.Sandbox, b.Sandbox) && slices.EqualFunc(a.Containers, b.Containers, same)
	})
}
