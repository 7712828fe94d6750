package fake

import (
	"context"
	"slices"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
)

type eventStream struct {
	runtime *Runtime
	ctx     context.Context
	wake    chan struct{}
	queue   []container.Event
	broken  bool
}

// Events implements container.Runtime.
func (r *Runtime) Events(ctx context.Context) (container.EventStream, error) {
	if err := r.enter(ctx, Call{Method: "Events"}); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	stream := &eventStream{runtime: r, ctx: ctx, wake: make(chan struct{}, 1)}
	r.streams = append(r.streams, stream)
	return stream, nil
}

// DropEvents sets whether events are silently lost.
func (r *Runtime) DropEvents(drop bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropEvents = drop
}

// BreakEventStreams fails every open stream, with what it had not delivered.
func (r *Runtime) BreakEventStreams() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stream := range r.streams {
		stream.broken = true
		stream.signal()
	}
	r.streams = nil
}

func (i *instance) announce() {
	r := i.owner
	if r.dropEvents {
		return
	}
	r.streams = slices.DeleteFunc(r.streams, func(s *eventStream) bool { return s.ctx.Err() != nil })
	for _, stream := range r.streams {
		stream.queue = append(stream.queue, container.Event{Pod: i.pod.UID, ID: i.status.ID})
		stream.signal()
	}
}

func (s *eventStream) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *eventStream) Next() (container.Event, error) {
	for {
		if event, ok, err := s.poll(); ok || err != nil {
			return event, err
		}
		select {
		case <-s.wake:
		case <-s.ctx.Done():
		}
	}
}

func (s *eventStream) poll() (event container.Event, ok bool, err error) {
	s.runtime.mu.Lock()
	defer s.runtime.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
		return event, false, s.ctx.Err()
	case s.broken:
		return event, false, errclass.Errorf(container.ErrUnavailable, "the event stream broke")
	case len(s.queue) == 0:
		return event, false, nil
	}
	event, s.queue = s.queue[0], s.queue[1:]
	return event, true, nil
}
