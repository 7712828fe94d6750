// Package serving is what the HTTP APIs of the agent and the registry have in
// common: the router, replies, timeouts, limits, shutdown and the log of requests.
package serving

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/golang/glog"

	"podagent/internal/httpapi/access"
)

const maxHeaderBytes = 64 << 10

// Timeouts keep slow and idle clients from holding connections.
type Timeouts struct {
	Header, Request, Idle time.Duration
	// Write runs from the end of the header. A handler that takes long renews the deadline.
	Write time.Duration
	// Shutdown is the time that replies under way get to finish.
	Shutdown time.Duration
}

// DefaultTimeouts are those of every program here.
func DefaultTimeouts() Timeouts {
	return Timeouts{Header: 10 * time.Second, Request: time.Minute, Idle: 2 * time.Minute, Write: time.Minute, Shutdown: 500 * time.Millisecond}
}

// Server is a handler behind a gate. The handler calls the gate's Check.
type Server struct {
	Gate        *access.Gate
	Handler     http.Handler
	Timeouts    Timeouts
	Connections *Connections
	// Drain, if set, waits for upgraded connections, which a shutdown does not know of.
	Drain func(context.Context)
}

// Serve answers requests until ctx ends, then frees the port and returns nil.
func (s Server) Serve(ctx context.Context) (err error) {
	server := &http.Server{
		Handler: s.Handler,
		// Ending ctx ends followed logs, waits and commands.
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       s.Gate.ConnContext,
		ConnState:         s.Connections.track,
		ReadHeaderTimeout: s.Timeouts.Header,
		ReadTimeout:       s.Timeouts.Request,
		IdleTimeout:       s.Timeouts.Idle,
		WriteTimeout:      s.Timeouts.Write,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          glog.NewStandardLogger("WARNING"),

		DisableGeneralOptionsHandler: true,
	}
	defer func() { _ = server.Close() }()
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(s.Gate) }()
	select {
	case err = <-stopped:
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeouts.Shutdown)
		defer cancel()
		// Whatever outlasts the grace is cut by Close.
		_ = server.Shutdown(grace)
		if s.Drain != nil {
			s.Drain(grace)
		}
		if err = <-stopped; errors.Is(err, http.ErrServerClosed) {
			return nil
		}
	}
	return fmt.Errorf("cannot serve the API on %s: %w", s.Gate.Addr(), err)
}
