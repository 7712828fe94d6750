package serving

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
)

// The limits keep many clients from using up descriptors and memory. Admin calls
// are never cut to make room, so there are fewer of them than connections.
const (
	MaxConnections = 512
	MaxAdminCalls  = 384
)

// Connections makes room for each new client by closing the connection that has
// gone longest without a request. Refusing the newcomer would shut out /healthz.
type Connections struct {
	limit int

	mu sync.Mutex
	// open has the longest without a request first.
	open    []net.Conn
	trusted map[net.Conn]bool
}

// NewConnections keeps at most limit open.
func NewConnections(limit int) *Connections {
	return &Connections{limit: limit, trusted: map[net.Conn]bool{}}
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// track is an http.Server's ConnState.
func (c *Connections) track(conn net.Conn, state http.ConnState) {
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

// Trust keeps a request's connection open until the whole reply has been sent.
func (c *Connections) Trust(r *http.Request) {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trusted[conn] = true
}

// Slots bounds the calls of one kind that are under way.
type Slots chan struct{}

// Take fails with a 429 if no slot is free. what names the calls.
func (s Slots) Take(what string) error {
	select {
	case s <- struct{}{}:
		return nil
	default:
		return Errorf(http.StatusTooManyRequests, "%d %s are under way, which is the limit: end some, or try again later", cap(s), what)
	}
}

// Release frees a slot.
func (s Slots) Release() { <-s }

// Drain takes every slot, and so waits until no call is under way or ctx ends.
func (s Slots) Drain(ctx context.Context) {
	for range cap(s) {
		select {
		case s <- struct{}{}:
		case <-ctx.Done():
			return
		}
	}
}
