package kube

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"podagent/agent/container"
)

func TestClientIsToldBeforeItsCommandIsKilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancelCause(t.Context())
		stop(errStopping)
		var ending sync.WaitGroup
		killable, killed := make(chan struct{}), false
		slow := process(func(context.Context, container.Streams) error {
			<-killable
			killed = true
			return nil
		})
		if err := slow.cancellable(&ending)(ctx, container.Streams{}); !errors.Is(err, errStopping) {
			t.Errorf("the client is told %v", err)
		}
		close(killable)
		if ending.Wait(); !killed {
			t.Error("the kill was not waited for")
		}
	})
}

func TestPanicInACommandFailsOnlyItsSession(t *testing.T) {
	var ending sync.WaitGroup
	defer ending.Wait()
	faulty := process(func(context.Context, container.Streams) error { panic("hunter2") })
	if err := faulty.cancellable(&ending)(t.Context(), container.Streams{}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the client is told %v, want an error without the cause", err)
	}
}
