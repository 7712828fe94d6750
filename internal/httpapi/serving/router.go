package serving

import (
	"net/http"
	"strings"

	"github.com/gorilla/mux"
)

// Router is a mux.Router that never redirects, since clients turn a redirected POST into a GET.
type Router struct{ *mux.Router }

// NewRouter gives noRoute the requests whose path or method has no route.
func NewRouter(noRoute http.Handler) Router {
	router := mux.NewRouter().SkipClean(true)
	router.NotFoundHandler, router.MethodNotAllowedHandler = noRoute, noRoute
	return Router{router}
}

// Add routes a path template, with or without a trailing slash.
func (r Router) Add(path string, handler http.Handler) *mux.Route {
	return r.Handle(path+"{trailingSlash:/?}", handler)
}

// RefuseMethod is for noRoute. If other methods have a route at the request's
// path, it sets the Allow header and returns a 405. Otherwise it returns nil.
func (r Router) RefuseMethod(w http.ResponseWriter, request *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		var match mux.RouteMatch
		if r.Match(&http.Request{Method: method, URL: request.URL}, &match) && match.MatchErr == nil {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return nil
	}
	list := strings.Join(allowed, ", ")
	w.Header().Set("Allow", list)
	return Errorf(http.StatusMethodNotAllowed, "%q does not take %s: use %s", request.URL.Path, request.Method, list)
}
