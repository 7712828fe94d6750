package server

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
)

// limits keep many clients from using up the agent's descriptors and memory.
// Each is below the one before, so that no kind of call can shut out the rest.
type limits struct {
	connections int
	// adminCalls are never cut to make room. followers are among them.
	adminCalls, followers int
}

var defaultLimits = limits{connections: 512, adminCalls: 384, followers: 256}

// connections makes room for each new client by closing the connection that has
// gone longest without a request. Refusing the newcomer would shut out /healthz.
type connections struct {
	limit int

	mu sync.Mutex
	// open has the longest without a request first.
	open    []net.Conn
	trusted map[net.Conn]bool
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// track is an http.Server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.Index(c.open, conn)
	if at >= 0 {
		c.open = slices.Delete(c.open, at, at+1)
	}
	if state == http.StateNew || at >= 0 && (state == http.StateActive || state == http.StateIdle) {
		c.open = append(c.open, conn)
	}
	if state != http.StateActive {
		delete(c.trusted, conn)
	}
	if len(c.open) > c.limit {
		// The newcomer at least is not trusted.
		at = slices.IndexFunc(c.open, func(conn net.Conn) bool { return !c.trusted[conn] })
		// Closing TLS may wait for the client.
		go c.open[at].Close()
		c.open = slices.Delete(c.open, at, at+1)
	}
}

// trust keeps a request's connection open until the whole reply has been sent.
func (c *connections) trust(r *http.Request) {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trusted[conn] = true
}

// slots bounds the calls of one kind that are under way.
type slots chan struct{}

func (s slots) take(what string) error {
	select {
	case s <- struct{}{}:
		return nil
	default:
		return statusErrorf(http.StatusTooManyRequests, "%d %s are under way, which is the limit: end some, or try again later", cap(s), what)
	}
}

func (s slots) release() { <-s }

// drain takes every slot, and so waits until no call is under way or ctx ends.
func (s slots) drain(ctx context.Context) {
	for range cap(s) {
		select {
		case s <- struct{}{}:
		case <-ctx.Done():
			return
		}
	}
}
