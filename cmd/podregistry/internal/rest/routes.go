package rest

import (
	"net/http"
	"slices"
	"strings"

	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/serving"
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
	// handle sends a reply, or returns an error for sendFailure. It is nil for the row that takes the requests with no route.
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

		{get, endpointsPath, access.Read, allEndpoints.serveList, nil},
		{get, endpointsPath + byID, access.Read, allEndpoints.serveOne, nil},
		{put, endpointsPath + byID, access.Admin, updateEndpoints, nil},

		{get, minionsPath, access.Read, minions.serveList, nil},
		{get, minionsPath + byID, access.Read, minions.serveOne, nil},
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

// noRoute says what to call in place of a route that does not exist.
func (a *api) noRoute(c *call) error {
	if err := a.router.RefuseMethod(c.reply, c.request); err != nil {
		return err
	}
	var paths []string
	for _, row := range routes() {
		paths = append(paths, strings.TrimSuffix(row.path, byID))
	}
	return serving.Errorf(http.StatusNotFound, "no route %q: try %s", c.request.URL.Path, strings.Join(slices.Compact(paths), ", "))
}
