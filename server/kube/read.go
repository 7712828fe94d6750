package kube

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"podagent/agent"
	"podagent/internal/access"
	"podagent/manifests"
)

// objectSource is what reading asks of the agent.
type objectSource interface {
	Objects(kind manifests.Kind) agent.ObjectList
	Changed() <-chan struct{}
}

func readEndpoints() []endpoint {
	var rows []endpoint
	for _, of := range append(declarable(), events, nodes, namespaces, endpointSlices) {
		rows = append(rows, endpoint{resource: of, verbs: []verb{verbGet}, Terms: Terms{Level: access.Admin}, handle: (*View).get})
	}
	return rows
}

// find returns an object, which is shared, or a NotFound Status.
func (v *View) find(of *resource, namespace, name string) (agent.Object, error) {
	for _, item := range v.agent.Objects(manifests.Kind(of.Kind)).Items {
		if item.Value.GetName() == name && item.Value.GetNamespace() == namespace {
			return item, nil
		}
	}
	return agent.Object{}, apierrors.NewNotFound(of.groupResource(), name)
}

func (v *View) get(r *request) error {
	found, err := v.find(r.resource, r.namespace, r.name)
	if err != nil {
		return err
	}
	return sendJSON(r.reply, http.StatusOK, found.Value)
}
