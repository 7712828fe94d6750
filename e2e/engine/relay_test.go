//go:build e2e

package engine

import (
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Parts of the requests that a relay can be told to fail.
const (
	eventsRequest = "/events?"
	execRequest   = "/exec "
)

var requestLine = regexp.MustCompile(`^(GET|HEAD|POST|PUT|DELETE) /\S* HTTP`)

// relay stands between the agent and the engine's socket. It notes each
// request, and can fail those of one kind while the others go through.
type relay struct {
	socket, engine string
	listener       *net.UnixListener

	mu       sync.Mutex
	requests []string
	// latest is the request that each open connection is busy with.
	latest            map[net.Conn]string
	refused, unheeded string
}

func startRelay(t *testing.T, socket, engine string) *relay {
	r := &relay{socket: socket, engine: engine, latest: map[net.Conn]string{}}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	r.listener = listener
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			agent, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(agent)
		}
	}()
	return r
}

func (r *relay) carry(agent net.Conn) {
	defer func() {
		agent.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.latest, agent)
	}()
	engine, err := net.Dial("unix", r.engine)
	if err != nil {
		return
	}
	defer engine.Close()
	go func() {
		_, _ = io.Copy(agent, engine)
		agent.Close()
	}()
	// The agent writes each request's head in one piece.
	for buffer := make([]byte, 32<<10); ; {
		n, err := agent.Read(buffer)
		if err != nil {
			return
		}
		switch refuse, ignore := r.judge(agent, string(requestLine.Find(buffer[:n]))); {
		case refuse:
			return
		case ignore:
			_, _ = io.Copy(io.Discard, agent)
			return
		}
		if _, err := engine.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func isKind(request, kind string) bool { return kind != "" && strings.Contains(request, kind) }

func (r *relay) judge(agent net.Conn, request string) (refuse, ignore bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if request != "" {
		r.requests, r.latest[agent] = append(r.requests, request), request
	}
	return isKind(request, r.refused), isKind(request, r.unheeded)
}

// refuse cuts off requests of a kind, those under way too. An empty kind ends that.
func (r *relay) refuse(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refused = kind
	for agent, request := range r.latest {
		if isKind(request, kind) {
			agent.Close()
		}
	}
}

// ignore leaves requests of a kind unanswered. An empty kind ends that.
func (r *relay) ignore(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unheeded = kind
}

// seen returns the requests so far that hold part.
func (r *relay) seen(part string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.requests), func(request string) bool { return !isKind(request, part) })
}
