// Package rest is the registry's HTTP API. routes.go lists what it serves.
package rest

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"podagent/internal/access"
	"podagent/internal/serving"
	"podagent/manifests"
	"podagent/registry"
)

// Config holds what the API serves.
type Config struct {
	// Open returns the registry, or why there is none yet.
	Open func() (*registry.Registry, error)
	// Name is this copy's, as Leader gives it while this copy leads.
	Name   string
	Leader func(context.Context) (string, error)
}

// Serve answers requests until ctx ends, then frees the port and returns nil.
func Serve(ctx context.Context, gate *access.Gate, config Config) error {
	a := &api{
		config: config, gate: gate, router: newRouter(),
		connections: serving.NewConnections(serving.MaxConnections), adminCalls: make(serving.Slots, serving.MaxAdminCalls),
	}
	return serving.Server{Gate: gate, Handler: a, Timeouts: serving.DefaultTimeouts(), Connections: a.connections}.Serve(ctx)
}

// api takes each request through routing, access and its handler.
type api struct {
	config      Config
	gate        *access.Gate
	router      router
	connections *serving.Connections
	adminCalls  serving.Slots
}

// call is one request and its reply.
type call struct {
	Config
	registry *registry.Registry
	ctx      context.Context
	request  *http.Request
	writer   http.ResponseWriter
	route    *route
	// id is the last segment of the path, on a route for one object.
	id     string
	caller access.Caller
	query  url.Values
	// v1 is set if the reply is wanted in that version.
	v1       bool
	body     []byte
	warnings []manifests.Problem
	status   int
}

// redacts reports whether the caller must not see what may be secret.
func (c *call) redacts() bool { return c.caller.Level < access.Admin }

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	serving.Protect(w.Header())
	c := &call{Config: a.config, ctx: r.Context(), request: r, writer: w}
	err := serving.Recovering(r.URL.Path, func() error { return a.dispatch(c) })
	if err != nil {
		c.sendFailure(err)
	}
	writes := c.route != nil && c.route.writes()
	serving.Record{
		Request: r, Caller: c.caller, Status: c.status, Took: time.Since(start),
		Target:    (&url.URL{Path: r.URL.Path, RawQuery: c.query.Encode()}).RequestURI,
		HasEffect: writes, Err: err, ErrMayQuote: writes && c.status < http.StatusInternalServerError,
	}.Log()
}

func (a *api) dispatch(c *call) (err error) {
	rule := access.Rule{Level: access.Open}
	if c.route, c.id = a.router.match(c.request.Method, c.request.URL.Path); c.route != nil {
		rule.Level = c.route.level
	}
	if c.caller, err = a.gate.Check(c.request, rule); err != nil {
		return err
	}
	if c.route == nil {
		return a.router.refuse(c)
	}
	if err := c.parseQuery(); err != nil {
		return err
	}
	if c.route.writes() {
		if err := a.adminCalls.Take("writes"); err != nil {
			return err
		}
		defer a.adminCalls.Release()
		a.connections.Trust(c.request)
	}
	if c.body, err = serving.ReadBody(c.request, c.route.maxBody()); err != nil {
		return err
	}
	if c.registry, err = c.Open(); err != nil {
		return err
	}
	return c.route.handle(c)
}
