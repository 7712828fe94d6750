package rest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"podagent/internal/access"
	"podagent/internal/serving"
	"podagent/manifests"
)

const (
	earlyVersion = "v1beta1"
	prefix       = "/api/" + earlyVersion + "/"

	podsPath        = prefix + "pods"
	controllersPath = prefix + "replicationControllers"
	servicesPath    = prefix + "services"
	endpointsPath   = prefix + "endpoints"
	minionsPath     = prefix + "minions"
	byID            = "/{id}"
)

// route is one row of the API. Each path is also served with a trailing slash.
type route struct {
	method, path string
	level        access.Level
	// handle sends a reply, or returns an error for sendFailure.
	handle func(*call) error
	// parameters are those of the query. Others are refused.
	parameters []string
}

func routes() []route {
	get, post, put, remove := http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	version, selecting := []string{versionParameter}, []string{versionParameter, labelsParameter}
	return []route{
		{get, "/healthz", access.Open, healthz, nil},
		{http.MethodHead, "/healthz", access.Open, healthz, nil},
		{get, "/leader", access.Read, leader, nil},

		{get, podsPath, access.Read, pods.serveList, selecting},
		{post, podsPath, access.Admin, createPods, []string{versionParameter, waitParameter}},
		{get, podsPath + byID, access.Read, pods.serveOne, version},
		{put, podsPath + byID, access.Admin, pods.serveUpdate, version},
		{remove, podsPath + byID, access.Admin, deletePod, nil},

		{get, controllersPath, access.Read, controllers.serveList, selecting},
		{post, controllersPath, access.Admin, controllers.serveCreate, version},
		{get, controllersPath + byID, access.Read, controllers.serveOne, version},
		{put, controllersPath + byID, access.Admin, controllers.serveUpdate, version},
		{remove, controllersPath + byID, access.Admin, deleteController, []string{cascadeParameter}},

		{get, servicesPath, access.Read, services.serveList, selecting},
		{post, servicesPath, access.Admin, services.serveCreate, version},
		{get, servicesPath + byID, access.Read, services.serveOne, version},
		{put, servicesPath + byID, access.Admin, services.serveUpdate, version},
		{remove, servicesPath + byID, access.Admin, deleteService, nil},

		{get, endpointsPath, access.Read, listEndpoints, nil},
		{get, endpointsPath + byID, access.Read, getEndpoints, nil},
		{put, endpointsPath + byID, access.Admin, updateEndpoints, nil},

		{get, minionsPath, access.Read, listMinions, nil},
		{get, minionsPath + byID, access.Read, getMinion, nil},
		{remove, minionsPath + byID, access.Admin, deleteMinion, nil},
	}
}

func (r *route) writes() bool { return r.level == access.Admin }

func (r *route) maxBody() int64 {
	if r.method == http.MethodPost || r.method == http.MethodPut {
		return manifests.MaxSize
	}
	return 0
}

type router struct {
	mux    *mux.Router
	routes map[*mux.Route]*route
}

func newRouter() router {
	r := router{mux.NewRouter(), map[*mux.Route]*route{}}
	for _, row := range routes() {
		r.routes[r.mux.Methods(row.method).Path(row.path)] = &row
	}
	return r
}

// match never redirects, as mux would: clients turn a redirected POST into a GET.
func (r router) match(method, path string) (_ *route, id string) {
	var found mux.RouteMatch
	if !r.mux.Match(&http.Request{Method: method, URL: &url.URL{Path: strings.TrimSuffix(path, "/")}}, &found) {
		return nil, ""
	}
	return r.routes[found.Route], found.Vars["id"]
}

// refuse says what to call in place of a route that does not exist.
func (r router) refuse(c *call) error {
	path := c.request.URL.Path
	var allowed, paths []string
	for _, row := range routes() {
		if found, _ := r.match(row.method, path); found != nil && found.path == row.path {
			allowed = append(allowed, row.method)
		}
		paths = append(paths, strings.TrimSuffix(row.path, byID))
	}
	if len(allowed) == 0 {
		return serving.Errorf(http.StatusNotFound, "no route %q: try %s", path, strings.Join(slices.Compact(paths), ", "))
	}
	list := strings.Join(allowed, ", ")
	c.writer.Header().Set("Allow", list)
	return serving.Errorf(http.StatusMethodNotAllowed, "%q does not take %s: use %s", path, c.request.Method, list)
}
