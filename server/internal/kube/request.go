package kube

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podagent/internal/access"
)

// request is one call, with what its path says.
type request struct {
	*http.Request
	// reply can be flushed and hijacked.
	reply  http.ResponseWriter
	caller access.Caller
	query  url.Values
	body   []byte

	verb verb
	// resource is nil for a document.
	resource *resource
	// namespace is empty for all of them, and name for a collection.
	namespace, name, subresource string
}

// flag reads a boolean parameter as Kubernetes does: given, and not 0 or false.
func (r *request) flag(name string) bool {
	value := r.query.Get(name)
	return r.query.Has(name) && value != "0" && !strings.EqualFold(value, "false")
}

func (v *View) parse(raw *http.Request) (*request, *endpoint, error) {
	query, err := url.ParseQuery(raw.URL.RawQuery)
	if err != nil {
		return nil, nil, badRequestf("cannot parse the query: write ; as %%3B and %% as %%25")
	}
	r := &request{Request: raw, query: query}
	path := strings.TrimSuffix(raw.URL.Path, "/")
	if row := v.document(path); row != nil {
		if raw.Method != http.MethodGet {
			return nil, nil, failuref(http.StatusMethodNotAllowed, "%q does not take %s: use GET", path, raw.Method)
		}
		return r, row, nil
	}
	rows := v.locate(r, path)
	if len(rows) == 0 {
		return nil, nil, failuref(http.StatusNotFound, "podagent does not serve %q: kubectl api-resources lists what it does", path)
	}
	r.verb = r.verbOfMethod()
	at := slices.IndexFunc(rows, func(row *endpoint) bool { return slices.Contains(row.verbs, r.verb) })
	if at < 0 {
		what := r.resource.groupResource()
		what.Resource = strings.TrimSuffix(what.Resource+"/"+r.subresource, "/")
		return nil, nil, apierrors.NewMethodNotSupported(what, string(r.verb))
	}
	if !r.resource.clusterScoped && r.namespace == "" && r.verb != verbList && r.verb != verbWatch {
		return nil, nil, failuref(http.StatusNotFound, "%s are in namespaces: put namespaces/{namespace} into the path", r.resource.name)
	}
	return r, rows[at], nil
}

func (v *View) document(path string) *endpoint {
	for i, row := range v.endpoints {
		if row.document != "" && row.document == path || strings.HasSuffix(row.document, "/") && strings.HasPrefix(path, row.document) {
			return &v.endpoints[i]
		}
	}
	return nil
}

// locate fills r in from path, and returns the rows of that resource or subresource.
func (v *View) locate(r *request, path string) []*endpoint {
	var group schema.GroupVersion
	parts := strings.Split(path, "/")[1:]
	switch {
	case slices.Contains(parts, ""):
		return nil
	case len(parts) > 2 && parts[0] == "api":
		group.Version, parts = parts[1], parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		group.Group, group.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return nil
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		r.namespace, parts = parts[1], parts[2:]
	}
	if len(parts) > 3 {
		return nil
	}
	parts = append(parts, "", "")
	r.name, r.subresource = parts[1], parts[2]
	var rows []*endpoint
	for i, row := range v.endpoints {
		of := row.resource
		if of != nil && of.GroupVersion() == group && of.name == parts[0] && row.subresource == r.subresource && (!of.clusterScoped || r.namespace == "") {
			r.resource, rows = of, append(rows, &v.endpoints[i])
		}
	}
	return rows
}

// verbOfMethod falls back on the method's own name, which no row has.
func (r *request) verbOfMethod() verb {
	named := r.name != ""
	switch {
	case r.Method == http.MethodGet && r.subresource == "" && r.flag("watch"):
		return verbWatch
	case r.Method == http.MethodGet && named:
		return verbGet
	case r.Method == http.MethodGet:
		return verbList
	case r.Method == http.MethodPost && (!named || r.subresource != ""):
		return verbCreate
	case r.Method == http.MethodPut && named:
		return verbUpdate
	case r.Method == http.MethodPatch && named:
		return verbPatch
	case r.Method == http.MethodDelete && named:
		return verbDelete
	case r.Method == http.MethodDelete:
		return verbDeleteCollection
	}
	return verb(strings.ToUpper(r.Method))
}
