package dockertools

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
)

const (
	oldestAPIVersion = "1.41"
	userAgent        = "podagent"
	// Idle connections outlast the pause between two relists. They are few, since
	// each holds buffers and two goroutines, and a dial is cheap beside any call.
	idleConnections       = 4
	idleConnectionTimeout = 30 * time.Second
)

// engine carries calls to Docker, each with a deadline and in an API version
// that the engine of the moment accepts.
type engine struct {
	endpoint      endpoint
	transport     *http.Transport
	queryTimeout  time.Duration
	changeTimeout time.Duration
	// negotiated is nil until the engine has answered, and after it was lost.
	negotiated atomic.Pointer[client.Client]
}

// request is one exchange with the engine. It is repeated if the engine
// refused it for its API version.
type request func(ctx context.Context, docker *client.Client) error

func newEngine(target endpoint, timeout time.Duration) *engine {
	return &engine{
		endpoint:      target,
		queryTimeout:  timeout,
		changeTimeout: 4 * timeout,
		transport: &http.Transport{
			DialContext:         target.dial,
			DisableCompression:  true,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     idleConnectionTimeout,
		},
	}
}

func (e *engine) query(ctx context.Context, send request) error {
	return e.call(ctx, e.queryTimeout, send)
}

// ask is query for a request with an answer.
func ask[T any](ctx context.Context, e *engine, send func(context.Context, *client.Client) (T, error)) (answer T, err error) {
	err = e.query(ctx, func(ctx context.Context, docker *client.Client) (err error) {
		answer, err = send(ctx, docker)
		return err
	})
	return answer, err
}

func (e *engine) info(ctx context.Context) (system.Info, error) {
	return ask(ctx, e, func(ctx context.Context, docker *client.Client) (system.Info, error) { return docker.Info(ctx) })
}

func (e *engine) change(ctx context.Context, send request) error {
	return e.call(ctx, e.changeTimeout, send)
}

func (e *engine) call(ctx context.Context, timeout time.Duration, send request) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError{e.endpoint, timeout})
	defer cancel()
	return e.do(ctx, send)
}

// open is query for a request that starts a stream: only the opening has a
// deadline. The stream lives until ctx ends or stop is called.
func (e *engine) open(ctx context.Context, send request) (stop func(), err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(e.queryTimeout, func() { cancel(timeoutError{e.endpoint, e.queryTimeout}) })
	defer timer.Stop()
	if err := e.do(ctx, send); err != nil {
		cancel(nil)
		return nil, err
	}
	return func() { cancel(nil) }, nil
}

// do sends a request under the caller's own deadline.
func (e *engine) do(ctx context.Context, send request) error {
	docker := e.negotiated.Load()
	if docker == nil {
		var err error
		if docker, err = e.negotiate(ctx); err != nil {
			return e.classify(ctx, err)
		}
	}
	err := send(ctx, docker)
	// An engine replaced between two calls answers 400 to a version it lacks.
	if cerrdefs.IsInvalidArgument(err) {
		if fresh, pingErr := e.negotiate(ctx); pingErr == nil && fresh.ClientVersion() != docker.ClientVersion() {
			err = send(ctx, fresh)
		}
	}
	return e.classify(ctx, err)
}

// negotiate makes a new client, as an old one can only lower its version.
func (e *engine) negotiate(ctx context.Context) (*client.Client, error) {
	docker, err := client.NewClientWithOpts(
		client.WithHost(e.endpoint.String()),
		client.WithHTTPClient(&http.Client{Transport: e.transport, CheckRedirect: client.CheckRedirect}),
		// The dialler adds TLS where it is wanted.
		client.WithScheme("http"),
		client.WithUserAgent(userAgent),
	)
	if err != nil {
		return nil, err
	}
	ping, err := docker.Ping(ctx)
	switch {
	case err != nil && (ctx.Err() != nil || connectionLost(err)):
		return nil, err
	case ping.APIVersion == "":
		return nil, errclass.Errorf(container.ErrUnavailable,
			"what answers at %s is not a working Docker engine; check -docker_endpoint and DOCKER_HOST", e.endpoint)
	case versions.LessThan(ping.APIVersion, oldestAPIVersion):
		return nil, errclass.Errorf(container.ErrUnavailable,
			"the engine at %s has API version %q; upgrade it to Docker 20.10 or later", e.endpoint, ping.APIVersion)
	}
	docker.NegotiateAPIVersionPing(ping)
	e.negotiated.Store(docker)
	return docker, nil
}

// classify gives an error of the client its class and a readable text.
func (e *engine) classify(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return endOf(ctx)
	case errors.Is(err, container.ErrUnavailable):
		return err
	case connectionLost(err):
		// What comes back may be another version.
		e.negotiated.Store(nil)
		return unreachable(e.endpoint, err)
	case cerrdefs.IsNotFound(err):
		return errclass.Mark(container.ErrNotFound, refusal{err})
	default:
		return refusal{err}
	}
}
