package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"podagent/agent"
	"podagent/manifests"
)

var (
	misspelt  = manifests.Problem{Origin: "request body", Line: 4, Field: "spec.contianers", Message: "unknown field"}
	unsettled = []agent.Unsettled{{Object: "default/web", Reason: "ErrImagePull", Message: "no such image"}, {Object: "shop/db", Reason: "Terminating"}}
)

func TestWriteReplies(t *testing.T) {
	fake := newFake()
	fake.outcome.Warnings = []manifests.Problem{misspelt}
	s := serve(t, fake)
	wantGolden(t, "outcome", s.want(http.StatusOK, "POST /manifests?wait=1m x"))
	wantGolden(t, "outcome-dry-run", s.want(http.StatusOK, "POST /manifests?dryRun=true x"))
}

func TestInvalidPost(t *testing.T) {
	fake := newFake()
	fake.err = &agent.InvalidError{Errors: []manifests.Problem{misspelt, {Origin: "request body", Line: 9, Message: "tabs cannot indent"}}}
	wantGolden(t, "invalid", serve(t, fake).want(http.StatusBadRequest, "POST /container x"))
}

func TestWaitSaysWhyItFailed(t *testing.T) {
	fake := newFake()
	fake.wait = func(ctx context.Context) []agent.Unsettled {
		<-ctx.Done()
		return unsettled
	}
	wantGolden(t, "wait-timeout", serve(t, fake).want(http.StatusGatewayTimeout, "POST /manifests?wait=1ms x"))

	fake = newFake()
	fake.wait = func(context.Context) []agent.Unsettled { return unsettled[1:] }
	serve(t, fake).wantError(http.StatusGatewayTimeout, "stored, but it has failed: shop/db: Terminating", "DELETE /pods/shop/db?wait=1h")
}

func TestShutdownAnswersAWait(t *testing.T) {
	fake, waiting := newFake(), make(chan struct{})
	fake.wait = func(ctx context.Context) []agent.Unsettled {
		close(waiting)
		<-ctx.Done()
		return unsettled
	}
	s := serve(t, fake, patientShutdown)
	go func() {
		<-waiting
		s.stop()
	}()
	s.wantError(http.StatusGatewayTimeout, "stored, but the agent is stopping", "POST /manifests?wait=1h x")
}

func TestBodyLimit(t *testing.T) {
	fake := newFake()
	s := serve(t, fake)
	largest := "POST /manifests " + strings.Repeat("x", manifests.MaxSize)
	s.want(http.StatusOK, largest)
	if calls := fake.takeCalls(); !strings.Contains(calls, fmt.Sprintf("(%d bytes)", manifests.MaxSize)) {
		t.Errorf("the largest body arrived as %s", calls)
	}
	s.wantError(http.StatusRequestEntityTooLarge, "4MiB", largest+"x")
	chunked := s.request(largest + "x")
	chunked.ContentLength = -1
	if got := s.send(chunked); got.status != http.StatusRequestEntityTooLarge {
		t.Errorf("a body of unknown length got %d", got.status)
	}
	s.wantError(http.StatusRequestEntityTooLarge, "4KiB", "POST /stats "+strings.Repeat(" ", maxStatsRequest+1))
	if calls := fake.takeCalls(); calls != "" {
		t.Errorf("a body that is too large led to %s", calls)
	}
}
