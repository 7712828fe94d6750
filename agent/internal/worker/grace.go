package worker

import (
	"context"
	"sync"
	"time"

	"podagent/agent/internal/status"
)

// askedGrace is the grace period that a removal asks for in place of the pod's own.
type askedGrace struct {
	mu     sync.Mutex
	period *time.Duration
	// outdated ends when period changes. It is nil until a stop needs it.
	outdated context.Context
	outdate  context.CancelFunc
}

func (g *askedGrace) set(period time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.period != nil && *g.period == period {
		return
	}
	g.period = &period
	if g.outdated != nil {
		g.outdate()
		g.outdated = nil
	}
}

func (g *askedGrace) current(own time.Duration) (period time.Duration, outdated context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.outdated == nil {
		g.outdated, g.outdate = context.WithCancel(context.Background())
	}
	if g.period == nil {
		return own, g.outdated
	}
	return *g.period, g.outdated
}

type stopper func(ctx context.Context, grace time.Duration) status.Trouble

// during calls stop with the period in force. If another is asked for
// meanwhile, it breaks that off and calls again, which must run no hook twice.
func (g *askedGrace) during(ctx context.Context, own time.Duration, stop, again stopper) status.Trouble {
	if g == nil {
		return stop(ctx, own)
	}
	for ; ; stop = again {
		period, outdated := g.current(own)
		attempt, cancel := context.WithCancel(ctx)
		release := context.AfterFunc(outdated, cancel)
		trouble := stop(attempt, period)
		undisturbed := release()
		cancel()
		if undisturbed || trouble.Reason == "" {
			return trouble
		}
	}
}
