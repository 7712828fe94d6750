//go:build e2e

package compat

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/testkit/node"
)

var (
	pathLiteral  = regexp.MustCompile(`"(/[\w/{}.:*-]*)"`)
	pathInText   = regexp.MustCompile(` (/[\w/]+)`)
	pathVariable = regexp.MustCompile(`\{.*?\}`)
)

func TestAgentRoutesAreKept(t *testing.T) {
	t.Parallel()
	released, today := startAgent(t, release.Program("podagent")), startAgent(t, node.Binary())
	resources, paths := discover(released)
	resourcesToday, _ := discover(today)
	expectKept(t, resources, resourcesToday)

	paths = append(paths, pathsInSource(t, filepath.Join(release.Source(), "server"))...)
	want := routes(released, paths)
	// As for every kind that is stored, the body is now checked before the Namespace is looked for.
	for _, method := range []string{"PUT", "PATCH"} {
		want[method+" /api/v1/namespaces/{name}"] = want[method+" /api/v1/namespaces/{namespace}/configmaps/{name}"]
	}
	expectKept(t, want, routes(today, paths))
	for _, agent := range []*node.Node{released, today} {
		agent.Call(http.StatusNotFound, "PUT", "/api/v1/namespaces/absent", `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "absent"}}`)
	}
}

func TestRegistryRoutesAreKept(t *testing.T) {
	t.Parallel()
	released, today := node.NewRegistry(t, release.Program("podregistry")), node.NewRegistry(t, node.Podregistry())
	released.Start()
	today.Start()
	var paths []string
	// The refusal lists the paths to try.
	for _, match := range pathInText.FindAllStringSubmatch(released.Call(http.StatusNotFound, "GET", "/absent", ""), -1) {
		paths = append(paths, match[1], match[1]+"/{id}")
	}
	expectKept(t, routes(released, paths), routes(today, paths))
}

// routes tries each method on each path, with no body and on objects that do not exist.
func routes(server *node.Node, paths []string) surface {
	found := surface{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		filled := pathVariable.ReplaceAllString(path, "absent")
		// A 404 may be about the object. Only a path that is routed refuses a method.
		if server.Try("PROPFIND", filled, "").Status != http.StatusMethodNotAllowed {
			continue
		}
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"} {
			if status := server.Try(method, filled, "").Status; status != http.StatusMethodNotAllowed {
				found[method+" "+path] = fmt.Sprint("status ", status)
			}
		}
	}
	return found
}

// pathsInSource returns each string under dir that looks like a path. The released program says which are routes.
func pathsInSource(t *testing.T, dir string) (paths []string) {
	err := filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source, err := os.ReadFile(file)
		for _, match := range pathLiteral.FindAllStringSubmatch(string(source), -1) {
			paths = append(paths, match[1])
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d paths in %s: %v", len(paths), dir, err)
	}
	return paths
}

// discover returns what the Kubernetes view says that it serves, and the paths that this implies.
func discover(agent *node.Node) (resources surface, paths []string) {
	var groups metav1.APIGroupList
	agent.Must(json.Unmarshal([]byte(agent.Get("/apis")), &groups))
	roots := []string{"/api/v1"}
	for _, group := range groups.Groups {
		paths = append(paths, "/apis/"+group.Name)
		for _, version := range group.Versions {
			roots = append(roots, "/apis/"+version.GroupVersion)
		}
	}
	resources = surface{}
	for _, root := range roots {
		var list metav1.APIResourceList
		agent.Must(json.Unmarshal([]byte(agent.Get(root)), &list))
		paths = append(paths, root, "/openapi/v3"+root)
		for _, resource := range list.APIResources {
			for _, word := range slices.Concat(resource.Verbs, resource.ShortNames, resource.Categories) {
				resources[fmt.Sprintf("%q of %s/%s", word, root, resource.Name)] = resource.Kind
			}
			plural, subresource, _ := strings.Cut(resource.Name, "/")
			collection := root + "/" + plural
			if resource.Namespaced {
				paths, collection = append(paths, collection), root+"/namespaces/{namespace}/"+plural
			}
			paths = append(paths, collection, strings.TrimSuffix(collection+"/{name}/"+subresource, "/"))
		}
	}
	return resources, paths
}
