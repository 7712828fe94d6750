package kube

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"podagent/agent"
	"podagent/internal/httpapi/access"
)

// selection is the part of a collection that a request asks for.
type selection struct {
	caller   access.Caller
	resource *resource
	// namespace is empty for all.
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

// selectors takes any field. cannot begins the message about a selector that is not valid.
func (r *request) selectors(cannot string) (*selection, error) {
	s := &selection{caller: r.caller, resource: r.resource, namespace: r.namespace}
	var err error
	if s.labels, err = labels.Parse(r.query.Get("labelSelector")); err != nil {
		return nil, badRequestf("%s the label selector: %v", cannot, err)
	}
	if !s.labels.Empty() && r.caller.Level != access.Admin {
		return nil, failuref(http.StatusForbidden, "the read token sees no labels, so it cannot select by them: use the admin token")
	}
	if s.fields, err = fields.ParseSelector(r.query.Get("fieldSelector")); err != nil {
		return nil, badRequestf("%s the field selector: %v", cannot, err)
	}
	if r.name != "" {
		s.fields = fields.AndSelectors(s.fields, fields.OneTermEqualSelector("metadata.name", r.name))
	}
	return s, nil
}

func (r *request) selection() (*selection, error) {
	s, err := r.selectors("cannot parse")
	if err != nil {
		return nil, err
	}
	known := r.resource.Fields(r.resource.New())
	for _, term := range s.fields.Requirements() {
		if !known.Has(term.Field) {
			return nil, badRequestf("field label not supported: %q; %s can be selected by %s",
				term.Field, r.resource.Plural, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	}
	return s, nil
}

// pick returns an object as the caller may see it, or nil if it is nil or not selected.
func (s *selection) pick(object agent.Resource) agent.Resource {
	if object == nil {
		return nil
	}
	if object = shown(s.caller, object); !s.matches(object) {
		return nil
	}
	return object
}

func (s *selection) matches(object metav1.Object) bool {
	return (s.namespace == "" || object.GetNamespace() == s.namespace) &&
		s.labels.Matches(labels.Set(object.GetLabels())) && (s.fields.Empty() || s.fields.Matches(s.resource.Fields(object)))
}

// only returns the key of the one object that can be selected, if there is such a key.
func (s *selection) only() (key, bool) {
	name, named := s.fields.RequiresExactMatch("metadata.name")
	return key{s.namespace, name}, named && (s.namespace != "" || s.resource.ClusterScoped)
}
