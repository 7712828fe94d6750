package critools

import (
	"context"
	"errors"
	"sync"

	"podagent/agent/container"
	"podagent/internal/runtimes/outcome"
)

// eventBacklog is how far a reader may fall behind before its stream is ended.
const eventBacklog = 1024

// subject is a sandbox or container that events are about.
type subject struct {
	container.Event
	isSandbox bool
}

// subscribers passes what this Runtime does and sees to its event streams.
type subscribers struct{ streams sync.Map }

func (s *subscribers) each(do func(*eventStream)) {
	for key := range s.streams.Range {
		do(key.(*eventStream))
	}
}

func (s *subscribers) announce(event container.Event) {
	s.each(func(stream *eventStream) { stream.deliver(event) })
}

func (s *subscribers) watch(running subject) {
	s.each(func(stream *eventStream) { stream.exits.watch(running) })
}

func (s *subscribers) started(running subject) {
	s.announce(running.Event)
	s.watch(running)
}

type eventStream struct {
	// ctx ends with the stream, and its cause is the stream's error.
	ctx    context.Context
	end    context.CancelCauseFunc
	events chan container.Event
	exits  *exitWatcher
}

// Events implements container.Runtime. The agent watches processes itself, since
// GetContainerEvents is missing in containerd 1.6, off in CRI-O, and in containerd 1.7
// gives each event to only one of its subscribers.
func (r *Runtime) Events(ctx context.Context) (container.EventStream, error) {
	s := &eventStream{events: make(chan container.Event, eventBacklog)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.exits = newExitWatcher(s.ctx, r, s.deliver)
	r.subscribers.streams.Store(s, nil)
	context.AfterFunc(s.ctx, func() { r.subscribers.streams.Delete(s) })

	// The listing has every running process watched. It also shows, within a
	// deadline, that the runtime answers.
	if _, err := r.ListPods(s.ctx, ""); err != nil {
		s.end(err)
		return nil, outcome.Failed(err, "subscribe to the runtime's events")
	}
	// The agent subscribes after each outage. If this fails, the next pod tries again.
	go func() { _ = r.tellPodCIDR(s.ctx) }()
	go func() { s.end(r.conn.AwaitLoss(s.ctx)) }()
	return s, nil
}

func (s *eventStream) deliver(event container.Event) {
	select {
	case s.events <- event:
	default:
		s.end(errors.New("cannot keep up with the runtime's events"))
	}
}

func (s *eventStream) Next() (container.Event, error) {
	if s.ctx.Err() == nil {
		select {
		case event := <-s.events:
			return event, nil
		case <-s.ctx.Done():
		}
	}
	return container.Event{}, context.Cause(s.ctx)
}
