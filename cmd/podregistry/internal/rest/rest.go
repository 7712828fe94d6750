// Package rest is the registry's HTTP API. routes.go lists what it serves.
package rest

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gorilla/mux"

	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/serving"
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
	a := &api{config: config, gate: gate, connections: serving.NewConnections(serving.MaxConnections, serving.MaxAdminCalls)}
	a.router = serving.NewRouter(a.handler(&route{level: access.Open}))
	for _, row := range routes() {
		a.router.Add(row.path, a.handler(&row)).Methods(row.method)
	}
	return serving.Server{Gate: gate, Handler: a.router, Timeouts: serving.DefaultTimeouts(), Connections: a.connections}.Serve(ctx)
}

// api takes each request through routing, access and its handler.
type api struct {
	config      Config
	gate        *access.Gate
	router      serving.Router
	connections *serving.Connections
}

// call is one request and its reply.
type call struct {
	Config
	registry *registry.Registry
	ctx      context.Context
	request  *http.Request
	reply    *serving.Reply
	route    *route
	// id is the last segment of the path, on a route for one object.
	id     string
	caller access.Caller
	query  url.Values
	// v1 is set if the reply is wanted in that version.
	v1       bool
	body     []byte
	warnings []manifests.Problem
	// parsed is what parseBody made of the body.
	parsed manifests.Result
}

// redacts reports whether the caller must not see what may be secret.
func (c *call) redacts() bool { return c.caller.Level < access.Admin }

func (a *api) handler(row *route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		c := &call{Config: a.config, ctx: r.Context(), request: r, reply: serving.NewReply(w, serving.DefaultTimeouts().Write), route: row, id: mux.Vars(r)["id"]}
		err := serving.Recovering(r.URL.Path, func() error { return a.dispatch(c) })
		if err != nil {
			c.sendFailure(err)
		}
		record := serving.Record{
			Request: r, Query: c.query, Parameters: slices.Collect(maps.Keys(c.query)),
			Caller: c.caller, Status: c.reply.Status, Took: time.Since(start), Err: err,
		}
		if row.writes() {
			record.Effect = serving.Writes
		}
		record.Log()
	}
}

func (a *api) dispatch(c *call) (err error) {
	if c.caller, err = a.gate.Check(c.request, access.Rule{Level: c.route.level}); err != nil {
		return err
	}
	if c.route.handle == nil {
		return a.noRoute(c)
	}
	if err := c.parseQuery(); err != nil {
		return err
	}
	if c.route.writes() {
		release, err := a.connections.Trust(c.request, "writes")
		if err != nil {
			return err
		}
		defer release()
	}
	if c.body, err = serving.ReadBody(c.request, c.route.maxBody()); err != nil {
		return err
	}
	if c.registry, err = c.Open(); err != nil {
		return err
	}
	return c.route.handle(c)
}
