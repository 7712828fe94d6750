// Package wakeup lets one goroutine wake others, and never waits for them.
package wakeup

import (
	"context"
	"sync"
)

// Signal wakes one goroutine. Raises that it has not seen yet count as one.
type Signal chan struct{}

func New() Signal { return make(Signal, 1) }

func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Ping returns nil once the goroutine has taken a raise. A signal holds one, so the second fits only then.
func (s Signal) Ping(ctx context.Context) error {
	for range 2 {
		select {
		case s <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Broadcast wakes every goroutine that waits. Its zero value is ready.
type Broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// Next returns a channel that the next raise closes.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *Broadcast) Raise() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}
