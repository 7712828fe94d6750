package critools

import (
	"context"
	"os"
	"testing"
	"time"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

func subscribe(t *testing.T, r *Runtime) *eventStream {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return must(r.Events(ctx))(t).(*eventStream)
}

func TestEventsEndWithTheConnection(t *testing.T) {
	f, r := startFake(t, Options{})
	stream := subscribe(t, r)
	f.server.Stop()
	wantError(t, failure(stream.Next()), container.ErrUnavailable, "")
}

func TestExitOfAProcessOutOfSight(t *testing.T) {
	f, r := startFake(t, Options{})
	// Here that number is another process, which does not end.
	f.edit(func() { f.pid = os.Getpid() })
	id := runApp(t, r)
	stream := subscribe(t, r)
	testkit.Eventually(t, "both are polled", func() bool { return stream.polled() == 2 })
	check(t, r.KillContainer(t.Context(), id, 0))
	if event := must(stream.Next())(t); event.ID != id || stream.polled() != 1 {
		t.Errorf("got %+v, with %d still polled", event, stream.polled())
	}
}

func (s *eventStream) polled() int {
	s.exits.mu.Lock()
	defer s.exits.mu.Unlock()
	return len(s.exits.polled)
}

func TestSlowReaderLearnsOfLostEvents(t *testing.T) {
	_, r := startFake(t, Options{})
	stream := subscribe(t, r)
	for range eventBacklog + 1 {
		r.subscribers.announce(container.Event{})
	}
	wantError(t, failure(stream.Next()), nil, "keep up")
}
