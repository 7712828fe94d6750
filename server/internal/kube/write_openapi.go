package kube

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/access"
)

// The OpenAPI documents hold no schemas, which would take megabytes. From them
// kubectl learns only that the server validates. It then computes its patches
// from the types that it was built with.

type openAPIIndex struct {
	Paths map[string]openAPILink `json:"paths"`
}

type openAPILink struct {
	URL string `json:"serverRelativeURL"`
}

type openAPIDocument struct {
	OpenAPI string `json:"openapi,omitempty"`
	Swagger string `json:"swagger,omitempty"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Paths map[string]openAPIPath `json:"paths"`
	// Components is empty, but lets kubectl explain say that it finds no schema.
	Components *openAPIComponents `json:"components,omitempty"`
}

type openAPIComponents struct {
	Schemas struct{} `json:"schemas"`
}

type openAPIPath struct {
	Patch struct {
		Kind       metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		Parameters []openAPIParameter      `json:"parameters"`
	} `json:"patch"`
}

type openAPIParameter struct {
	Name string `json:"name"`
	In   string `json:"in"`
}

func newOpenAPIDocument() *openAPIDocument {
	document := &openAPIDocument{Paths: map[string]openAPIPath{}}
	document.Info.Title, document.Info.Version = "podagent", "v1"
	return document
}

// openAPIEndpoints describes those of rows that take a patch.
func openAPIEndpoints(rows []endpoint) []endpoint {
	const root = "/openapi/v3"
	terms := Terms{Level: access.Read}
	index, documents := openAPIIndex{Paths: map[string]openAPILink{}}, map[string]*openAPIDocument{}
	described := []endpoint{
		{document: "/openapi/v2", Terms: terms, handle: (*View).openAPIV2},
		{document: root, Terms: terms, handle: func(_ *View, r *request) error { return sendJSON(r.reply, http.StatusOK, index) }},
	}
	for _, row := range rows {
		if row.subresource != "" || !slices.Contains(row.verbs, verbPatch) {
			continue
		}
		group := "/apis/" + row.resource.GroupVersion().String()
		if row.resource.Group == "" {
			group = "/api/v1"
		}
		if documents[group] == nil {
			document := newOpenAPIDocument()
			document.OpenAPI, document.Components = "3.0.0", &openAPIComponents{}
			documents[group], index.Paths[group[1:]] = document, openAPILink{root + group}
			described = append(described, endpoint{document: root + group, Terms: terms, handle: func(_ *View, r *request) error {
				return sendJSON(r.reply, http.StatusOK, document)
			}})
		}
		var path openAPIPath
		path.Patch.Kind = metav1.GroupVersionKind(row.resource.GroupVersionKind)
		path.Patch.Parameters = []openAPIParameter{{"dryRun", "query"}, {"fieldValidation", "query"}}
		scope := "/namespaces/{namespace}/"
		if row.resource.clusterScoped {
			scope = "/"
		}
		documents[group].Paths[group+scope+row.resource.name+"/{name}"] = path
	}
	return described
}

// openAPIV2 is empty. kubectl reads it for a List, and for a kind that the other documents lack.
func (*View) openAPIV2(r *request) error {
	if !strings.Contains(r.Header.Get("Accept"), "protobuf") {
		document := newOpenAPIDocument()
		document.Swagger = "2.0"
		return sendJSON(r.reply, http.StatusOK, document)
	}
	// Field 1, swagger, is a string of 3 bytes.
	const document = "\x0a\x032.0"
	r.reply.Header().Set("Content-Type", "application/com.github.proto-openapi.spec.v2.v1.0+protobuf")
	// A client that has gone cannot be told.
	_, _ = r.reply.Write([]byte(document))
	return nil
}
