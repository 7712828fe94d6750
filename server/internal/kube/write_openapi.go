package kube

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/serving"
)

// The OpenAPI documents hold no schemas, which would take megabytes. From them
// kubectl learns only that the server validates. It then computes its patches
// from the types that it was built with.
const (
	openAPIInfo = `"info": {"title": "podagent", "version": "v1"}`
	openAPIV2   = `{"swagger": "2.0", ` + openAPIInfo + `, "paths": {}}`
	// Its components are empty, but let kubectl explain say that it finds no schema.
	openAPIV3   = `{"openapi": "3.0.0", ` + openAPIInfo + `, "paths": %s, "components": {"schemas": {}}}`
	openAPIPath = `{"patch": {
		"x-kubernetes-group-version-kind": {"group": %q, "version": %q, "kind": %q},
		"parameters": [{"name": "dryRun", "in": "query"}, {"name": "fieldValidation", "in": "query"}]
	}}`
)

type openAPIPaths map[string]json.RawMessage

// fillIn puts paths into a document's template.
func (p openAPIPaths) fillIn(template string) any {
	// Each was made from a template that is valid.
	encoded, _ := json.Marshal(p)
	return json.RawMessage(fmt.Sprintf(template, encoded))
}

// openAPIEndpoints describes those of rows that take a patch.
func openAPIEndpoints(rows []endpoint) []endpoint {
	const root = "/openapi/v3"
	index, groups := openAPIPaths{}, map[string]openAPIPaths{}
	described := []endpoint{
		{document: "/openapi/v2", Policy: Policy{Level: access.Read}, handle: (*View).openAPIV2},
		documentEndpoint(root, func() any { return index.fillIn(`{"paths": %s}`) }),
	}
	for _, row := range rows {
		if row.subresource != "" || !slices.Contains(row.verbs, verbPatch) {
			continue
		}
		of, group := row.resource, groupPath(row.resource.GroupVersion())
		if groups[group] == nil {
			groups[group], index[group[1:]] = openAPIPaths{}, fmt.Appendf(nil, `{"serverRelativeURL": %q}`, root+group)
			described = append(described, documentEndpoint(root+group, func() any { return groups[group].fillIn(openAPIV3) }))
		}
		scope := "/namespaces/{namespace}/"
		if of.ClusterScoped {
			scope = "/"
		}
		groups[group][group+scope+of.Plural+"/{name}"] = fmt.Appendf(nil, openAPIPath, of.Group, of.Version, of.Kind)
	}
	return described
}

// openAPIV2 is empty. kubectl reads it for a List, and for a kind that the other documents lack.
func (*View) openAPIV2(r *request) error {
	if !strings.Contains(r.Header.Get("Accept"), "protobuf") {
		return sendJSON(r.reply, http.StatusOK, json.RawMessage(openAPIV2))
	}
	// Field 1, swagger, is a string of 3 bytes.
	serving.Send(r.reply, http.StatusOK, "application/com.github.proto-openapi.spec.v2.v1.0+protobuf", []byte("\x0a\x032.0"))
	return nil
}
