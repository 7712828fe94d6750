package agent

import (
	"context"
	"time"

	"podagent/internal/backoff"
)

// The back-off while the runtime is away. It is short: asking costs next to
// nothing, and every pod waits for the answer.
const (
	firstReconnect   = 100 * time.Millisecond
	slowestReconnect = 2 * time.Second
)

// followEvents wakes the worker that each event concerns. Whatever happened
// while there was no subscription is made up for by a relist.
func (a *Agent) followEvents(ctx context.Context, relist signal) {
	for failures := 0; backoff.Sleep(ctx, backoff.Delay(failures, firstReconnect, slowestReconnect)); failures++ {
		subscribed := time.Now()
		a.readEvents(ctx, relist)
		relist.raise()
		if time.Since(subscribed) > slowestReconnect {
			failures = 0
		}
	}
}

func (a *Agent) readEvents(ctx context.Context, relist signal) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.config.Runtime.Events(ctx)
	if err != nil {
		return
	}
	a.cache.InvalidateAll()
	relist.raise()
	for {
		event, err := stream.Next()
		if err != nil {
			return
		}
		a.cache.Invalidate(event.Pod, event.ID)
		a.fleet.wake(event.Pod)
	}
}

// followRuntime lists the runtime on a timer and on request. The first request
// comes from followEvents, so that nothing falls between listing and events.
func (a *Agent) followRuntime(ctx context.Context, relist signal) {
	wait := slowestReconnect
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-relist:
		case <-time.After(wait):
		}
		a.monitor.beginCheck()
		err := a.relist(ctx)
		if ctx.Err() != nil {
			return
		}
		if a.monitor.endCheck(err) {
			a.fleet.each(func(m *member) { m.Wake() })
			a.fleet.announce()
		}
		if wait = a.config.SyncFrequency; err == nil {
			failures = 0
		} else {
			failures++
			wait = backoff.Delay(failures, firstReconnect, slowestReconnect)
		}
	}
}

func (a *Agent) relist(ctx context.Context) error {
	defer a.timing.Relists.Since(time.Now())
	if err := a.monitor.identify(ctx); err != nil {
		return err
	}
	listing, changed, err := a.cache.Relist(ctx)
	if err != nil {
		return err
	}
	a.adopt(listing)
	for _, uid := range changed {
		a.fleet.wake(uid)
	}
	return nil
}
