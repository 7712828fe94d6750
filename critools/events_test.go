package critools

import (
	"context"
	"os"
	"testing"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

func subscribe(t *testing.T, r *Runtime) *eventStream {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return must(r.Events(ctx))(t).(*eventStream)
}

func TestEventsOfTheRuntime(t *testing.T) {
	f, r := startFake(t, Options{})
	f.edit(func() { f.events = make(chan *runtimeapi.ContainerEventResponse, 8) })
	stream := subscribe(t, r)
	theirs := open(t, Options{Endpoint: f.socket, Owner: t.TempDir()})
	send := func(id string, kind runtimeapi.ContainerEventType, owner *Runtime) {
		sandbox := must(owner.ownSandbox(t.Context(), must(owner.RunPod(t.Context(), webConfig()))(t)))(t)
		f.events <- &runtimeapi.ContainerEventResponse{ContainerId: id, ContainerEventType: kind, PodSandboxStatus: sandbox}
	}
	send("foreign", runtimeapi.ContainerEventType_CONTAINER_STOPPED_EVENT, theirs)
	testkit.Eventually(t, "the agent stops watching processes", func() bool { return stream.exits.ctx.Err() != nil })
	send("unstarted", runtimeapi.ContainerEventType_CONTAINER_CREATED_EVENT, r)
	for id, kind := range map[string]runtimeapi.ContainerEventType{
		"started": runtimeapi.ContainerEventType_CONTAINER_STARTED_EVENT,
		"stopped": runtimeapi.ContainerEventType_CONTAINER_STOPPED_EVENT,
		"deleted": runtimeapi.ContainerEventType_CONTAINER_DELETED_EVENT,
	} {
		send(id, kind, r)
		if event := must(stream.Next())(t); event != (container.Event{Pod: web.UID, ID: container.ID(id)}) {
			t.Errorf("got %+v, want %s", event, id)
		}
	}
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
