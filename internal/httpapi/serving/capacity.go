package serving

import (
	"context"
	"net"
	"net/http"
	"sync"

	"podagent/internal/httpapi/access"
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
	// trusted has a slot for each connection that may not be closed, or such could fill the server.
	trusted Slots

	mu   sync.Mutex
	open map[net.Conn]*connState
	// tick orders the changes of state.
	tick uint64
}

type connState struct {
	changed uint64
	trusted bool
}

// NewConnections keeps at most limit open, and trusts at most trusted of them.
func NewConnections(limit, trusted int) *Connections {
	return &Connections{limit: limit, trusted: make(Slots, trusted), open: map[net.Conn]*connState{}}
}

// track is an http.Server's ConnState.
func (c *Connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tick++
	switch state {
	case http.StateNew:
		c.makeRoom()
		c.open[conn] = &connState{changed: c.tick}
	case http.StateActive, http.StateIdle:
		if known := c.open[conn]; known != nil {
			*known = connState{changed: c.tick}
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
// It fails as Slots.Take does. Call release when the handler is done.
func (c *Connections) Trust(r *http.Request, what string) (release func(), err error) {
	if err := c.trusted.Take(what); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.open[access.Conn(r)]; known != nil {
		known.trusted = true
	}
	return c.trusted.Release, nil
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
