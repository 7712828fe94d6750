// Package proxy forwards the CRI v1 runtime and image services to a runtime,
// and injects faults into the calls on their way.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

// Options configures Start. Sockets are given as unix:///path or as a plain path.
type Options struct {
	Listen   string
	Upstream string
	// RulesFile, if set, must be valid at the start, and is read again when it changes.
	RulesFile string
	// Log, if set, gets a line for each hit of a rule and each reading of the file.
	Log func(line string)
}

// Proxy is safe for concurrent use.
type Proxy struct {
	server   *grpc.Server
	upstream *grpc.ClientConn
	rules    atomic.Pointer[ruleSet]
	log      func(line string)

	stopWatching context.CancelFunc
	tasks        sync.WaitGroup
	failed       chan error

	mu sync.Mutex
	// injectors is replaced, never changed, so that calls read it with no lock held.
	injectors []func(method string) error
}

// Start listens and serves until Close. The runtime need not be up yet.
func Start(options Options) (*Proxy, error) {
	listenPath, err := socketPath(options.Listen)
	if err != nil {
		return nil, fmt.Errorf("the socket to listen on: %w", err)
	}
	upstreamPath, err := socketPath(options.Upstream)
	if err != nil {
		return nil, fmt.Errorf("the upstream socket: %w", err)
	}
	p := &Proxy{log: options.Log, failed: make(chan error, 1)}
	if p.log == nil {
		p.log = func(string) {}
	}
	file := rulesFile{path: options.RulesFile, apply: p.rules.Store, log: p.log}
	if file.path != "" {
		if err := file.load(file.read()); err != nil {
			return nil, err
		}
	}
	if p.upstream, err = connect(upstreamPath); err != nil {
		return nil, err
	}
	listener, err := listen(listenPath, upstreamPath)
	if err != nil {
		return nil, errors.Join(err, p.upstream.Close())
	}

	// Limits on size are left to the two ends.
	p.server = grpc.NewServer(grpc.UnknownServiceHandler(p.handle), grpc.MaxRecvMsgSize(math.MaxInt32))
	p.tasks.Go(func() {
		if err := p.server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			p.failed <- fmt.Errorf("cannot serve on %s: %w", listenPath, err)
		}
	})
	ctx, cancel := context.WithCancel(context.Background())
	p.stopWatching = cancel
	if file.path != "" {
		p.tasks.Go(func() { file.watch(ctx) })
	}
	return p, nil
}

func connect(path string) (*grpc.ClientConn, error) {
	// gRPC's own back-off would hide a runtime that is back for up to two minutes.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 50*time.Millisecond, 500*time.Millisecond
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", path)
		}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
}

// Failed delivers the error that ended the serving, if Close did not.
func (p *Proxy) Failed() <-chan error { return p.failed }

// Close cancels the calls under way and removes the socket.
func (p *Proxy) Close() error {
	p.stopWatching()
	p.server.Stop()
	p.tasks.Wait()
	return p.upstream.Close()
}

// AddInjector has inject see every later call, by a name such as
// "RunPodSandbox". Injectors are asked in order, and before the rules, until
// one returns an error. A Fault is carried out; any other error goes to the
// caller in place of the call, with its gRPC status if it has one.
//
// An injector runs on the goroutine of the call, so several may run at once.
func (p *Proxy) AddInjector(inject func(method string) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.injectors = append(slices.Clip(p.injectors), inject)
}

// ResetInjectors removes every injector. Rules stay, and so do faults under way.
func (p *Proxy) ResetInjectors() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.injectors = nil
}

// faultFor returns the zero Fault for a call that is to be left alone.
func (p *Proxy) faultFor(method string) Fault {
	p.mu.Lock()
	injectors := p.injectors
	p.mu.Unlock()
	for _, inject := range injectors {
		if err := inject(method); err != nil {
			fault := Fault{Err: err}
			errors.As(err, &fault)
			return fault
		}
	}
	if rules := p.rules.Load(); rules != nil {
		if fault, hit := rules.match(method); hit != "" {
			p.log(hit)
			return fault
		}
	}
	return Fault{}
}
