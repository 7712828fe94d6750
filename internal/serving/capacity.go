package serving

import (
	"context"
	"net"
	"net/http"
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

	mu   sync.Mutex
	open map[net.Conn]*standing
	// tick orders the changes of state.
	tick uint64
}

type standing struct {
	changed uint64
	trusted bool
}

// NewConnections keeps at most limit open.
func NewConnections(limit int) *Connections {
	return &Connections{limit: limit, open: map[net.Conn]*standing{}}
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// track is an http.Server's ConnState.
func (c *Connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tick++
	switch state {
	case http.StateNew:
		c.makeRoom()
		c.open[conn] = &standing{changed: c.tick}
	case http.StateActive, http.StateIdle:
		if known := c.open[conn]; known != nil {
			*known = standing{changed: c.tick}
		}
	case http.StateHijacked, http.StateClosed:
		delete(c.open, conn)
	}
}

func (c *Connections) makeRoom() {
	if len(c.open) < c.limit {
		return
	}
	var oldest net.Conn
	changed := c.tick
	for conn, each := range c.open {
		if !each.trusted && each.changed < changed {
			oldest, changed = conn, each.changed
		}
	}
	// There is one as long as fewer calls are trusted than connections allowed.
	if oldest != nil {
		delete(c.open, oldest)
		// Closing TLS may wait for the client.
		go oldest.Close()
	}
}

// Trust keeps a request's connection open until the whole reply has been sent.
func (c *Connections) Trust(r *http.Request) {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.open[conn]; known != nil {
		known.trusted = true
	}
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
