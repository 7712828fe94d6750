package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"podagent/internal/access"
	"podagent/internal/podview"
	"podagent/internal/serving"
	"podagent/server/internal/kube"
)

// api takes each request through routing, access and its handler.
type api struct {
	*Server
	agent  Agent
	router *mux.Router
	routes map[*mux.Route]*route
	// fixed holds the router's answers for the paths that have no variables.
	fixed map[target]*route
	// view is nil for a backend that has no objects to show.
	view *kube.View

	connections           *serving.Connections
	adminCalls, followers serving.Slots
	// podInfos stands apart, so that what it remembers does not keep the agent alive.
	podInfos *podInfos
}

type target struct{ method, path string }

func newAPI(server *Server, backend Agent) *api {
	a := &api{Server: server, agent: backend, router: mux.NewRouter(), routes: map[*mux.Route]*route{}, fixed: map[target]*route{}, podInfos: &podInfos{}}
	a.connections = serving.NewConnections(server.limits.connections)
	a.adminCalls, a.followers = make(serving.Slots, server.limits.adminCalls), make(serving.Slots, server.limits.followers)
	if objects, ok := backend.(kube.Agent); ok {
		a.view = kube.New(objects, podview.Redact)
	}
	for _, row := range routes() {
		for _, path := range row.paths {
			a.routes[a.router.Methods(row.methods...).Path(path)] = &row
			a.fix(row.methods, path)
		}
	}
	return a
}

// fix spares the commonest requests the router's regular expressions. Routes
// that are added later cannot change the answer, since the first match wins.
func (a *api) fix(methods []string, path string) {
	for _, method := range methods {
		if row, vars := a.match(method, path); len(vars) == 0 {
			a.fixed[target{method, path}] = row
		}
	}
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	c := &call{request: r, reply: newReply(w, a.timeouts.Write), forView: a.view != nil && kube.Serves(r.URL.Path)}
	err := serving.Recovering(r.URL.Path, func() error { return a.dispatch(c) })
	begun := c.reply.status != 0
	switch {
	case err == nil || begun:
	case c.forView:
		writeKubeError(c.reply, err)
	default:
		writeError(c.reply, err)
	}
	logCall(c, err, time.Since(start))
	if err != nil && begun {
		// Breaking the connection is the only way left to say that the reply is cut.
		panic(http.ErrAbortHandler)
	}
	c.reply.renewDeadline()
}

func (a *api) dispatch(c *call) (err error) {
	if c.forView {
		c.route = a.kubeRoute(c.request)
	} else {
		c.route, c.vars = a.match(c.request.Method, c.request.URL.Path)
	}
	rule := access.Rule{Level: access.Open}
	if c.route != nil {
		rule = access.Rule{Level: c.route.level, NoBrowser: c.route.effect == runsCommand}
	}
	if c.caller, err = a.gate.Check(c.request, rule); err != nil {
		return err
	}
	if c.route == nil {
		return a.noRoute(c)
	}
	if !a.isOn(c.route) {
		return statusErrorf(http.StatusNotFound, "this route is off: the agent runs with -enable_debugging_handlers=false")
	}
	if c.forView {
		// The view judges its own parameters.
		c.query = query(c.request.URL.Query())
	} else if c.query, err = parseQuery(c.request.URL.RawQuery, c.route); err != nil {
		return err
	}
	if c.route.level == access.Admin {
		if err := a.adminCalls.Take("administrative calls"); err != nil {
			return err
		}
		defer a.adminCalls.Release()
		a.connections.Trust(c.request)
	}
	if c.body, err = serving.ReadBody(c.request, c.route.maxBody); err != nil {
		return err
	}
	return c.route.handle(a, c)
}

func (a *api) isOn(row *route) bool { return !row.debugging || a.config.DebuggingHandlers }

// match never redirects, as mux would: clients turn a redirected POST into a GET.
func (a *api) match(method, path string) (*route, map[string]string) {
	if path != "/" {
		path = strings.TrimSuffix(path, "/")
	}
	if row := a.fixed[target{method, path}]; row != nil {
		return row, nil
	}
	var found mux.RouteMatch
	if !a.router.Match(&http.Request{Method: method, URL: &url.URL{Path: path}}, &found) {
		return nil, nil
	}
	return a.routes[found.Route], found.Vars
}

func (a *api) noRoute(c *call) error {
	path := c.request.URL.Path
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete} {
		if row, _ := a.match(method, path); row != nil && a.isOn(row) {
			allowed = append(allowed, method)
		}
	}
	if near := a.pathsLike(path); len(allowed) == 0 && len(near) > 0 {
		return statusErrorf(http.StatusNotFound, "no route %q: try %s", path, strings.Join(near, ", "))
	}
	if len(allowed) == 0 {
		return statusErrorf(http.StatusNotFound, "no route %q: try one under %s", path, strings.Join(a.resources(), ", "))
	}
	list := strings.Join(allowed, ", ")
	c.reply.Header().Set("Allow", list)
	return statusErrorf(http.StatusMethodNotAllowed, "%q does not take %s: use %s", path, c.request.Method, list)
}

// pathsLike lists the routes that are on and share path's first segment.
func (a *api) pathsLike(path string) []string {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	var paths []string
	for _, row := range a.routes {
		if a.isOn(row) && strings.HasPrefix(row.paths[0]+"/", "/"+first+"/") {
			for _, shape := range row.paths {
				paths = append(paths, strings.Replace(shape, "{first}/{second}", "{namespace}/{pod}", 1))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// resources lists the first segments of the routes that are on.
func (a *api) resources() []string {
	var names []string
	for _, row := range a.routes {
		if a.isOn(row) {
			name, _, _ := strings.Cut(row.paths[0][1:], "/")
			names = append(names, "/"+name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
