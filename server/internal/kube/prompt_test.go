package kube

import (
	"context"
	"errors"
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
		if err := slow.prompt(&ending)(ctx, container.Streams{}); !errors.Is(err, errStopping) {
			t.Errorf("the client is told %v", err)
		}
		close(killable)
		if ending.Wait(); !killed {
			t.Error("the kill was not waited for")
		}
	})
}
