package node

import (
	"context"
	"sync"
	"time"

	"podagent/agent/internal/wakeup"
	"podagent/internal/common/backoff"
)

// The back-off while the runtime is away. It is short: asking costs next to
// nothing, and every pod waits for the answer.
const (
	firstReconnect   = 100 * time.Millisecond
	slowestReconnect = 2 * time.Second
)

// Run returns when ctx has ended.
func (m *Monitor) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	relist := wakeup.New()
	tasks.Go(func() { m.followEvents(ctx, relist) })
	m.followRuntime(ctx, relist)
	tasks.Wait()
}

// followEvents wakes the worker that each event concerns. Whatever happened
// while there was no subscription is made up for by a relist.
func (m *Monitor) followEvents(ctx context.Context, relist wakeup.Signal) {
	for failures := 0; backoff.Sleep(ctx, backoff.Delay(failures, firstReconnect, slowestReconnect)); failures++ {
		subscribed := time.Now()
		m.readEvents(ctx, relist)
		relist.Raise()
		if time.Since(subscribed) > slowestReconnect {
			failures = 0
		}
	}
}

func (m *Monitor) readEvents(ctx context.Context, relist wakeup.Signal) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := m.config.Runtime.Events(ctx)
	if err != nil {
		return
	}
	m.config.Cache.InvalidateAll()
	relist.Raise()
	for {
		event, err := stream.Next()
		if err != nil {
			return
		}
		m.config.Cache.Invalidate(event.Pod, event.ID)
		m.config.PodChanged(event.Pod)
	}
}

// followRuntime lists the runtime on a timer and on request. The first request
// comes from followEvents, so that nothing falls between listing and events.
func (m *Monitor) followRuntime(ctx context.Context, relist wakeup.Signal) {
	wait := slowestReconnect
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-relist:
		case <-time.After(wait):
		}
		m.beginCheck()
		err := m.relist(ctx)
		if ctx.Err() != nil {
			return
		}
		if m.endCheck(err) {
			m.config.Changed()
		}
		if wait = m.config.SyncFrequency; err == nil {
			failures = 0
		} else {
			failures++
			wait = backoff.Delay(failures, firstReconnect, slowestReconnect)
		}
	}
}

func (m *Monitor) relist(ctx context.Context) error {
	defer m.config.Timing.Relists.Since(time.Now())
	if err := m.identify(ctx); err != nil {
		return err
	}
	if m.config.Admit != nil {
		if err := m.config.Admit(ctx); err != nil {
			return err
		}
	}
	listing, changed, err := m.config.Cache.Relist(ctx)
	if err != nil {
		return err
	}
	m.config.Listed(listing)
	for _, uid := range changed {
		m.config.PodChanged(uid)
	}
	return nil
}
