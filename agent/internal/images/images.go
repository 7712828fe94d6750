// Package images turns image references into local image IDs, by pull policy.
package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/reason"
	"podagent/internal/common/backoff"
)

const (
	firstRetry = 2 * time.Second
	// localCheck is how soon an image that is built or loaded by hand is noticed.
	localCheck    = 2 * time.Second
	progressEvery = 500 * time.Millisecond
)

// Resolver fetches images for every pod, under one rate limit.
type Resolver struct {
	runtime    container.Runtime
	limiter    *rate.Limiter
	maxBackoff time.Duration
}

// NewResolver returns a resolver that begins at most qps pulls a second, with
// bursts of burst. A qps of zero is no limit.
func NewResolver(runtime container.Runtime, qps float64, burst int, maxBackoff time.Duration) *Resolver {
	limit := rate.Inf
	if qps > 0 {
		limit = rate.Limit(qps)
	}
	return &Resolver{runtime: runtime, limiter: rate.NewLimiter(limit, max(burst, 1)), maxBackoff: max(maxBackoff, firstRetry)}
}

// Request names an image and how to get it.
type Request struct {
	Image  string
	Policy corev1.PullPolicy
	// Secrets identifies the content of the pull secrets, so that a change makes another request.
	Secrets string
}

// Failure is the step at which a fetch went wrong.
type Failure int

// The failures.
const (
	NoFailure Failure = iota
	InspectFailed
	PullForbidden
	PullFailed
)

// State is how far a fetch has come: an ID, or the reason why there is none.
type State struct {
	ID      string
	Failure Failure
	Reason  reason.Reason
	Message string
}

// Failing tells a fetch that has gone wrong from one that needs time.
func (s State) Failing() bool { return s.Failure != NoFailure }

// Fetch is the work of getting one image.
type Fetch struct {
	resolver *Resolver
	request  Request
	logins   []container.Login
	events   events.Subject
	changed  func()

	mu    sync.Mutex
	state State
}

// NewFetch returns a fetch that calls changed whenever its state does.
func (r *Resolver) NewFetch(request Request, logins []container.Login, subject events.Subject, changed func()) *Fetch {
	return &Fetch{resolver: r, request: request, logins: logins, events: subject, changed: changed}
}

// State is safe to call while the fetch runs.
func (f *Fetch) State() State {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

func (f *Fetch) set(state State) {
	f.mu.Lock()
	same := f.state == state
	f.state = state
	f.mu.Unlock()
	if !same {
		f.changed()
	}
}

// Run tries until the image is local or ctx ends.
func (f *Fetch) Run(ctx context.Context) {
	for failures := 1; ; failures++ {
		state := f.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		f.set(state)
		if state.ID != "" {
			return
		}
		f.events.Warningf(state.Reason, "%s", state.Message)
		retry := time.Now().Add(backoff.Delay(failures, firstRetry, f.resolver.maxBackoff))
		for time.Now().Before(retry) {
			if !backoff.Sleep(ctx, min(localCheck, time.Until(retry))) {
				return
			}
			// After a failure to inspect, the pull is still owed.
			if state.Failure == InspectFailed {
				break
			}
			if local := f.local(ctx); local.ID != "" {
				f.set(local)
				return
			}
		}
	}
}

func (f *Fetch) attempt(ctx context.Context) State {
	image := f.request.Image
	local := f.local(ctx)
	switch {
	case local.Failing(), local.ID != "" && f.request.Policy != corev1.PullAlways:
		return local
	case f.request.Policy == corev1.PullNever:
		return State{Failure: PullForbidden, Reason: reason.ErrImageNeverPull, Message: fmt.Sprintf("image %q is not on this machine and its pull policy is Never: build or load it", image)}
	}

	err := f.pull(ctx)
	local = f.local(ctx)
	switch {
	case ctx.Err() != nil, local.Failing():
	case local.ID != "" && err == nil:
		f.events.Normalf(reason.Pulled, "pulled image %q", image)
	case local.ID != "":
		f.events.Warningf(reason.PullFailed, "using the local copy of image %q: %v", image, err)
	case err == nil:
		return State{Failure: PullFailed, Reason: reason.ErrImagePull, Message: fmt.Sprintf("image %q was pulled but is not on this machine", image)}
	default:
		return State{Failure: PullFailed, Reason: reason.ErrImagePull, Message: fmt.Sprintf("image %q is not on this machine: %v", image, err)}
	}
	return local
}

// local returns the zero State for an image that is absent.
func (f *Fetch) local(ctx context.Context) State {
	image, err := f.resolver.runtime.ImageStatus(ctx, f.request.Image)
	if err != nil && !errors.Is(err, container.ErrNotFound) {
		return State{Failure: InspectFailed, Reason: reason.ImageInspectError, Message: err.Error()}
	}
	return State{ID: image.ID}
}

func (f *Fetch) pull(ctx context.Context) error {
	pulling := fmt.Sprintf("pulling image %q", f.request.Image)
	// A retry goes on showing the last failure until it gets somewhere.
	if !f.State().Failing() {
		f.set(State{Reason: reason.Pulling, Message: pulling})
	}
	if err := f.resolver.limiter.Wait(ctx); err != nil {
		return err
	}
	f.events.Normalf(reason.Pulling, "%s", pulling)
	sometimes := rate.Sometimes{Interval: progressEvery}
	report := func(progress container.PullProgress) {
		if progress.Total <= 0 {
			return
		}
		sometimes.Do(func() {
			const mebibyte = 1 << 20
			f.set(State{Reason: reason.Pulling, Message: fmt.Sprintf("%s: %d%% of %.1f MiB",
				pulling, progress.Done*100/progress.Total, float64(progress.Total)/mebibyte)})
		})
	}
	// The machine's own credentials come last. The first refusal says most.
	var first error
	for _, login := range f.logins {
		err := f.resolver.runtime.PullImage(ctx, f.request.Image, &login, report)
		if err == nil || ctx.Err() != nil {
			return err
		}
		first = cmp.Or(first, err)
	}
	if err := f.resolver.runtime.PullImage(ctx, f.request.Image, nil, report); err != nil {
		return cmp.Or(first, err)
	}
	return nil
}
