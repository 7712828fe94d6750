package proxy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestEachKindOfRule(t *testing.T) {
	const deadline = time.Minute
	for rule, want := range map[string]struct {
		code      codes.Code
		after     time.Duration
		forwarded string
	}{
		"error: NotFound":                  {codes.NotFound, 0, ""},
		"error: CANCELLED":                 {codes.Canceled, 0, ""},
		"delay: 2s":                        {codes.OK, 2 * time.Second, "relayed"},
		"delay: 2h":                        {codes.DeadlineExceeded, deadline, ""},
		"delay: 2s, error: Internal":       {codes.Internal, 2 * time.Second, ""},
		"hang: true":                       {codes.DeadlineExceeded, deadline, ""},
		"loseReply: true":                  {codes.Unavailable, 0, "lost"},
		"loseReply: true, error: Aborted":  {codes.Aborted, 0, "lost"},
		"loseReply: true, hang: true":      {codes.DeadlineExceeded, deadline, "lost"},
		"loseReply: true, delay: 1500ms  ": {codes.Unavailable, 1500 * time.Millisecond, "lost"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			fault, _ := parsed(t, "rules: [{method: Version, "+rule+"}]").match("Version")
			began, forwarded := time.Now(), ""
			err := fault.carryOut(ctx, func(loseReply bool) error {
				forwarded += map[bool]string{true: "lost", false: "relayed"}[loseReply]
				return nil
			})
			if status.Code(err) != want.code || time.Since(began) != want.after || forwarded != want.forwarded {
				t.Errorf("%s: %v after %v, forwarded %q; want %+v", rule, err, time.Since(began), forwarded, want)
			}
		})
	}
}

func TestALostReplyComesAfterTheRuntimeHasActed(t *testing.T) {
	var acted atomic.Int64
	r := newRig(t, `rules: [{method: "*", loseReply: true}]`, func(stream grpc.ServerStream) error {
		if err := stream.SendHeader(nil); err != nil {
			return err
		}
		acted.Add(1)
		return echo(stream)
	})
	wantCode(t, r.version(t.Context()), codes.Unavailable)
	events, err := r.client.GetContainerEvents(t.Context(), &runtimeapi.GetEventsRequest{})
	must(t, err)
	_, err = events.Recv()
	wantCode(t, err, codes.Unavailable)
	if acted.Load() != 2 {
		t.Errorf("the runtime acted %d times, want 2", acted.Load())
	}
}

func TestAHungCallBlocksNothingAndEndsWithTheProxy(t *testing.T) {
	r := newRig(t, "", echo)
	hung, result := make(chan struct{}), make(chan error)
	r.AddInjector(func(string) error {
		r.ResetInjectors()
		close(hung)
		return fmt.Errorf("wrapped: %w", Fault{Hang: true})
	})
	go func() { result <- r.version(t.Context()) }()
	<-hung
	must(t, r.version(t.Context()))
	must(t, r.Close())
	if err := <-result; !slices.Contains([]codes.Code{codes.Unavailable, codes.Canceled}, status.Code(err)) || r.forwarded.Load() != 1 {
		t.Errorf("the hung call gave %v, and %d were forwarded", err, r.forwarded.Load())
	}
}

func TestInjectorsComeInOrderAndBeforeTheRules(t *testing.T) {
	r := newRig(t, "rules: [{method: Version, error: NotFound, message: gone, count: 1}]", echo)
	r.AddInjector(func(string) error { return nil })
	r.AddInjector(func(string) error { return errors.New("second") })
	r.AddInjector(func(string) error { return errors.New("third") })
	for _, want := range []error{status.Error(codes.Unknown, "second"), status.Error(codes.NotFound, "gone"), nil} {
		if err := r.version(t.Context()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		r.ResetInjectors()
	}
	want := []string{"rules.yaml: rules in force: 1", "Version: error NotFound (rules.yaml:1, hit 1 of 1)"}
	if !slices.Equal(r.logged(), want) {
		t.Errorf("logged %q, want %q", r.logged(), want)
	}
}

func TestInjectorsAndCountsUnderConcurrency(t *testing.T) {
	r := newRig(t, "rules: [{method: Version, error: NotFound, count: 7}]", echo)
	const callers, calls = 8, 50
	var injected atomic.Int64
	var seen [codes.Unauthenticated + 1]atomic.Int64
	var tasks sync.WaitGroup
	for range callers {
		tasks.Go(func() {
			for i := range calls {
				r.ResetInjectors()
				if i%2 == 0 {
					r.AddInjector(func(string) error {
						injected.Add(1)
						return status.Error(codes.Aborted, "injected")
					})
				}
				seen[status.Code(r.version(t.Context()))].Add(1)
			}
		})
	}
	tasks.Wait()
	passed, aborted, notFound := seen[codes.OK].Load(), seen[codes.Aborted].Load(), seen[codes.NotFound].Load()
	if passed != r.forwarded.Load() || aborted != injected.Load() || notFound != min(7, callers*calls-aborted) || passed+aborted+notFound != callers*calls {
		t.Errorf("%d passed of %d forwarded, %d aborted of %d injected, %d hit the rule", passed, r.forwarded.Load(), aborted, injected.Load(), notFound)
	}
}
