package dockertools

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/runtimes/outcome"
)

// subscribeSettleTime only decides who reports a refusal: a later one comes from Next.
const subscribeSettleTime = 20 * time.Millisecond

// Events implements container.Runtime.
func (r *Runtime) Events(ctx context.Context) (container.EventStream, error) {
	// The engine answers before it subscribes; Since covers that gap. The filter
	// keeps the events of exec probes from waking the agent.
	options := events.ListOptions{Since: timestamp(time.Now()), Filters: r.ownerFilter()}
	options.Filters.Add("type", string(events.ContainerEventType))
	for _, action := range []events.Action{events.ActionStart, events.ActionDie, events.ActionPause, events.ActionDestroy} {
		options.Filters.Add("event", string(action))
	}

	stream := &eventStream{runtime: r, ctx: ctx}
	var err error
	stream.stop, err = r.engine.open(ctx, func(ctx context.Context, docker *client.Client) error {
		stream.messages, stream.failure = docker.Events(ctx, options)
		// The client reports a refusal only here, just after it returns.
		select {
		case err := <-stream.failure:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(subscribeSettleTime):
			return nil
		}
	})
	if err != nil {
		return nil, outcome.Failed(err, "subscribe to Docker's events")
	}
	return stream, nil
}

type eventStream struct {
	runtime  *Runtime
	ctx      context.Context
	stop     func()
	messages <-chan events.Message
	failure  <-chan error
	err      error
}

func (s *eventStream) Next() (container.Event, error) {
	for s.err == nil {
		select {
		case message := <-s.messages:
			if event, ours := s.translate(message); ours {
				return event, nil
			}
		case err := <-s.failure:
			s.err = outcome.Failed(s.runtime.engine.classify(s.ctx, err), "read Docker's events")
			s.stop()
		}
	}
	return container.Event{}, s.err
}

// translate reads only Action and Actor, which every API version has.
func (s *eventStream) translate(message events.Message) (container.Event, bool) {
	attributes := message.Actor.Attributes
	who, ours := recognise(s.runtime.owner, attributes, attributes["name"])
	id := container.ID(message.Actor.ID)
	switch {
	case !ours, message.Action == events.ActionDestroy:
		s.runtime.known.Delete(id)
	case message.Action == events.ActionDie:
		s.runtime.known.Put(id, knownContainer{who.Role, phaseDied})
	default:
		s.runtime.known.Put(id, knownContainer{who.Role, phaseMayRun})
	}
	return container.Event{Pod: who.Pod.UID, ID: id}, ours
}
