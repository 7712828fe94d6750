package proxy

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"podagent/internal/common/backoff"
)

// Fault is what happens to one call. An injector returns it as its error.
type Fault struct {
	// Delay comes before all else. On its own, the call then goes through.
	Delay time.Duration
	// LoseReply forwards the call and drops the runtime's answer, or the first
	// message of a stream. Hang or Err says what the caller gets; by default Unavailable.
	LoseReply bool
	// Hang says nothing until the caller gives up.
	Hang bool
	// Err is the caller's answer.
	Err error
}

var errReplyLost = status.Error(codes.Unavailable, "criproxy: the reply was lost")

func (f Fault) Error() string {
	var steps []string
	if f.Delay > 0 {
		steps = append(steps, "delay "+f.Delay.String())
	}
	if f.LoseReply {
		steps = append(steps, "lose the reply")
	}
	if f.Hang {
		steps = append(steps, "hang")
	} else if f.Err != nil {
		steps = append(steps, fmt.Sprintf("error %s", status.Code(f.Err)))
	}
	return strings.Join(steps, ", then ")
}

// carryOut returns the status of a call that forward would pass on.
func (f Fault) carryOut(ctx context.Context, forward func(loseReply bool) error) error {
	if f.Delay > 0 && !backoff.Sleep(ctx, f.Delay) {
		return status.FromContextError(ctx.Err()).Err()
	}
	if f.LoseReply {
		_ = forward(true)
	}
	switch {
	case f.Hang:
		<-ctx.Done()
		return status.FromContextError(ctx.Err()).Err()
	case f.Err != nil:
		return f.Err
	case f.LoseReply:
		return errReplyLost
	}
	return forward(false)
}
