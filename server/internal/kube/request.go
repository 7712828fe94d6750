package kube

import (
	"net/http"
	"net/url"
	"strings"

	"podagent/internal/httpapi/access"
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
