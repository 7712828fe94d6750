package server

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/serving"
	"podagent/server/internal/kube"
)

// api takes each request through routing, access and its handler.
type api struct {
	*Server
	agent  Agent
	router serving.Router

	connections *serving.Connections
	longRunning serving.Slots
}

func newAPI(server *Server, backend Agent) *api {
	a := &api{Server: server, agent: backend, connections: serving.NewConnections(server.limits.connections, server.limits.adminCalls)}
	a.longRunning = make(serving.Slots, server.limits.longRunning)
	// Routes that are off are tried last and apart, so that no Allow header offers them.
	off := serving.NewRouter(a.handler(&route{level: access.Open}))
	a.router = serving.NewRouter(off)
	for _, row := range routes() {
		router := a.router
		if !a.isOn(&row) {
			router = off
		}
		for _, path := range row.paths {
			router.Add(path, a.handler(&row)).Methods(row.methods...)
		}
	}
	if objects, ok := backend.(kube.Agent); ok {
		kube.New(objects).Register(a.router, func(matched kube.Call) http.Handler { return a.handler(kubeRoute(matched)) })
	}
	return a
}

func (a *api) isOn(row *route) bool { return !row.debugging || a.config.DebuggingHandlers }

// handler is the only way to a route, so every request is checked, answered and logged alike.
func (a *api) handler(row *route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		c := &call{request: r, reply: serving.NewReply(w, a.timeouts.Write), vars: mux.Vars(r)}
		err := serving.Recovering(r.URL.Path, func() error { return a.dispatch(row, c) })
		begun := c.reply.Status != 0
		switch {
		case err == nil || begun:
		case row.kubernetes:
			kube.WriteError(c.reply, err, statusOf(err))
		default:
			writeError(c.reply, err)
		}
		serving.Record{
			Request: r, Effect: row.effect, Query: c.query.Values, Parameters: row.parameters,
			Caller: c.caller, Status: c.reply.Status, Took: time.Since(start), Err: err,
		}.Log()
		if err != nil && begun {
			// Breaking the connection is the only way left to say that the reply is cut.
			panic(http.ErrAbortHandler)
		}
		c.reply.RenewDeadline()
	}
}

func (a *api) dispatch(row *route, c *call) (err error) {
	if c.caller, err = a.gate.Check(c.request, access.Rule{Level: row.level, NoBrowser: row.effect == serving.RunsCommand}); err != nil {
		return err
	}
	if row.handle == nil {
		return a.noRoute(c)
	}
	if !a.isOn(row) {
		return serving.Errorf(http.StatusNotFound, "this route is off: the agent runs with -enable_debugging_handlers=false")
	}
	if row.kubernetes {
		c.query = query{c.request.URL.Query()}
	} else if c.query, err = parseQuery(c.request.URL.RawQuery, row); err != nil {
		return err
	}
	if row.level == access.Admin {
		release, err := a.connections.Trust(c.request, "administrative calls")
		if err != nil {
			return err
		}
		defer release()
	}
	if c.body, err = serving.ReadBody(c.request, row.maxBody); err != nil {
		return err
	}
	return row.handle(a, c)
}

// noRoute suggests other methods, else the paths with the same first segment, else all first segments.
func (a *api) noRoute(c *call) error {
	if err := a.router.RefuseMethod(c.reply, c.request); err != nil {
		return err
	}
	path := c.request.URL.Path
	var near, roots []string
	for _, row := range routes() {
		if !a.isOn(&row) {
			continue
		}
		for _, template := range row.paths {
			roots = append(roots, firstSegment(template))
			if firstSegment(template) == firstSegment(path) {
				near = append(near, strings.Replace(template, "{first}/{second}", "{namespace}/{pod}", 1))
			}
		}
	}
	if len(near) > 0 {
		return serving.Errorf(http.StatusNotFound, "no route %q: try %s", path, sortedList(near))
	}
	return serving.Errorf(http.StatusNotFound, "no route %q: try one under %s", path, sortedList(roots))
}

func firstSegment(path string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return "/" + first
}

func sortedList(paths []string) string {
	slices.Sort(paths)
	return strings.Join(slices.Compact(paths), ", ")
}
