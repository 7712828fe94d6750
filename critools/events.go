package critools

import (
	"context"
	"errors"
	"io"
	"sync"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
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

// each leaves out the streams that the runtime feeds.
func (s *subscribers) each(do func(*eventStream)) {
	for key := range s.streams.Range {
		if stream := key.(*eventStream); stream.exits.ctx.Err() == nil {
			do(stream)
		}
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

// Events implements container.Runtime. A runtime that has events says nothing
// until the first, so the agent watches processes itself up to then.
func (r *Runtime) Events(ctx context.Context) (container.EventStream, error) {
	s := &eventStream{events: make(chan container.Event, eventBacklog)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	watching, stopWatching := context.WithCancel(s.ctx)
	s.exits = newExitWatcher(watching, r, s.deliver)
	r.subscribers.streams.Store(s, nil)
	context.AfterFunc(s.ctx, func() { r.subscribers.streams.Delete(s) })

	// The listing has every running process watched. It also shows, within a
	// deadline, that the runtime answers.
	_, err := r.ListPods(s.ctx, "")
	var own runtimeapi.RuntimeService_GetContainerEventsClient
	if err == nil {
		own, err = r.runtime.GetContainerEvents(s.ctx, &runtimeapi.GetEventsRequest{})
		err = r.link.Classify(s.ctx, err)
	}
	if err != nil {
		stopWatching()
		s.end(err)
		return nil, failed(err, "subscribe to the runtime's events")
	}
	// The agent subscribes after each outage. If this fails, the next pod tries again.
	go func() { _ = r.tellPodCIDR(s.ctx) }()
	go func() { s.end(r.relayEvents(s, own, stopWatching)) }()
	return s, nil
}

// relayEvents returns when the subscription is broken.
func (r *Runtime) relayEvents(s *eventStream, own runtimeapi.RuntimeService_GetContainerEventsClient, proven func()) error {
	for first := true; ; first = false {
		event, err := own.Recv()
		if err != nil {
			// A runtime that has events turned off may end the stream at once.
			refused := errors.Is(err, io.EOF)
			if err = r.link.Classify(s.ctx, err); first && (refused || errors.Is(err, errors.ErrUnsupported)) {
				return r.link.AwaitLoss(s.ctx)
			}
			return failed(err, "read the runtime's events")
		}
		if first {
			// An exit from just before the subscription has no event of the runtime's.
			s.exits.handOver()
			proven()
		}
		if event.GetContainerEventType() == runtimeapi.ContainerEventType_CONTAINER_CREATED_EVENT {
			continue
		}
		if who, ours := r.identify(event.GetPodSandboxStatus()); ours {
			s.deliver(container.Event{Pod: who.Pod.UID, ID: container.ID(event.GetContainerId())})
		}
	}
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
