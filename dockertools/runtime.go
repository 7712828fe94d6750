// Package dockertools is the container.Runtime for Docker Engine 20.10 to 29.
//
// It has three layers. identity.go, requests.go and responses.go translate,
// with no I/O. engine.go and errors.go carry one call to the engine and
// classify its failure. The other files build the Runtime's methods from those.
package dockertools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/client"
	"golang.org/x/sync/semaphore"

	"podagent/agent/container"
	"podagent/internal/common/bounded"
	"podagent/internal/runtimes/memorylow"
	"podagent/internal/runtimes/oomkill"
	"podagent/internal/runtimes/outcome"
)

const (
	defaultCallTimeout      = 30 * time.Second
	defaultPullStallTimeout = 2 * time.Minute
)

// Options configures a Runtime. Only Owner is required.
type Options struct {
	// Endpoint is unix:///path or tcp://host:port. Empty means DOCKER_HOST,
	// or else Docker's usual socket.
	Endpoint string
	// Owner tells this agent's containers from all others: its root directory.
	Owner string
	// SandboxImage replaces the built-in sandbox image. It is pulled if absent.
	SandboxImage string
	// CallTimeout bounds a query. Calls that change something get four times as long.
	CallTimeout time.Duration
	// PullStallTimeout is how long a pull may go without progress.
	PullStallTimeout time.Duration
}

// Runtime runs one agent's pods on a Docker engine.
type Runtime struct {
	engine *engine
	// starter is engine with a new connection for each call. An engine that is
	// shutting down still serves its old ones, and a sandbox that it starts then
	// can keep its host ports for good.
	starter          *engine
	owner            string
	sandboxImage     string
	pullStallTimeout time.Duration

	known bounded.Map[container.ID, knownContainer]
	base  sandboxBaseCache

	oomKills  oomkill.Detector
	memoryLow memorylow.Keeper
	fileLimit atomic.Pointer[fileLimit]

	warnOfAbandonedExec, sweepOnce sync.Once
}

var (
	_ container.Runtime = (*Runtime)(nil)
	_ container.Resumer = (*Runtime)(nil)
)

// New checks the options. It does not contact the engine, which may be down.
func New(options Options) (*Runtime, error) {
	if options.Owner == "" {
		return nil, errors.New("cannot use Docker without an owner for the containers")
	}
	if options.SandboxImage != "" {
		if _, err := imageName(options.SandboxImage); err != nil {
			return nil, fmt.Errorf("cannot use the sandbox image: %w", err)
		}
	}
	target, err := parseEndpoint(options.Endpoint)
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(options.CallTimeout, defaultCallTimeout)
	starter := newEngine(target, timeout)
	starter.transport.DisableKeepAlives = true
	return &Runtime{
		engine:           newEngine(target, timeout),
		starter:          starter,
		owner:            options.Owner,
		sandboxImage:     options.SandboxImage,
		pullStallTimeout: cmp.Or(options.PullStallTimeout, defaultPullStallTimeout),
		base:             sandboxBaseCache{lock: semaphore.NewWeighted(1)},
	}, nil
}

// Close drops idle connections. It stops no container.
func (r *Runtime) Close() error {
	r.memoryLow.Wait()
	r.engine.transport.CloseIdleConnections()
	return nil
}

// SocketPath is the engine's unix socket, or empty if it is reached over TCP.
func (r *Runtime) SocketPath() string {
	if r.engine.endpoint.network != "unix" {
		return ""
	}
	return r.engine.endpoint.address
}

// Version implements container.Runtime. APIVersion is the one negotiated.
func (r *Runtime) Version(ctx context.Context) (container.Version, error) {
	version, err := ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) (container.Version, error) {
		server, err := docker.ServerVersion(ctx)
		if err != nil {
			return container.Version{}, err
		}
		return container.Version{Name: "docker", Version: server.Version, APIVersion: docker.ClientVersion()}, nil
	})
	return version, outcome.Failed(err, "get Docker's version")
}
