package kinds_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"podagent/agent"
	"podagent/agent/container/fake"
	"podagent/internal/kinds"
	"podagent/manifests"
	"podagent/server"
)

// node is an agent on the fake runtime behind its API.
type node struct {
	*testing.T
	url, token string
	stop       func()
}

func startNode(t *testing.T, root string) *node {
	t.Helper()
	backend, err := agent.New(agent.Config{RootDir: root, Hostname: "box", Runtime: fake.New()})
	if err != nil {
		t.Fatal(err)
	}
	api, err := server.Listen(server.Config{Address: "127.0.0.1", RootDir: root, DebuggingHandlers: true})
	if err != nil {
		t.Fatal(err)
	}
	token, err := os.ReadFile(filepath.Join(root, "tokens", "admin"))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { backend.Run(ctx) })
	running.Go(func() { _ = api.Serve(ctx, backend) })
	n := &node{t, api.URL(), strings.TrimSpace(string(token)), func() { cancel(); running.Wait() }}
	t.Cleanup(n.stop)
	return n
}

func (n *node) open(method, path, body, accept string) *http.Response {
	n.Helper()
	request, err := http.NewRequestWithContext(n.Context(), method, n.url+path, strings.NewReader(body))
	if err != nil {
		n.Fatal(err)
	}
	request.Close = true
	request.Header = http.Header{"Authorization": {"Bearer " + n.token}, "Accept": {accept}, "Content-Type": {"application/json"}}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		n.Fatal(err)
	}
	return reply
}

// expect wants a status code, and each text in the reply.
func (n *node) expect(reply *http.Response, code int, texts ...string) string {
	n.Helper()
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	if reply.StatusCode != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(body), text) }) {
		n.Fatalf("%s %s\ngot %d %s\nwant %d with %q", reply.Request.Method, reply.Request.URL.Path, reply.StatusCode, body, code, texts)
	}
	return string(body)
}

func (n *node) send(method, path, body string, code int, texts ...string) string {
	n.Helper()
	return n.expect(n.open(method, path, body, "application/json"), code, texts...)
}

// newKind is what differs between the kinds that are tried.
type newKind struct {
	kind, version, root, collection string
	// key is that of the object "a".
	key string
	// spec is valid, and defaulted and cells are what it gives.
	spec, defaulted, cells string
	// edit is a patch of the spec, which then shows in it. The others are refused.
	edit                             string
	invalid, unsupported, whyRefused string
}

func TestARowIsAllThatAKindNeeds(t *testing.T) {
	table := kinds.All
	kinds.All = slices.Concat(table, kinds.Samples)
	t.Cleanup(func() { kinds.All = table })
	for _, k := range []newKind{
		{kind: "Widget", version: "parts.example.com/v2", root: "/apis/parts.example.com/v2", collection: "/namespaces/shop/widgets", key: "widget/shop/a"},
		{kind: "Shelf", version: "v1", root: "/api/v1", collection: "/shelves", key: "shelf/a"},
	} {
		k.defaulted, k.cells, k.edit = `"size":7`, `["a","7"]`, `"size":8`
		k.invalid, k.unsupported, k.whyRefused = `"size":-1`, `"color":"red"`, "there is no paint"
		t.Run(k.kind, k.try)
	}
}

func (k newKind) manifest(name, spec string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"namespace":"shop"},`+"\n"+`"spec":{%s}}`, k.version, k.kind, name, spec)
}

func (k newKind) try(t *testing.T) {
	if got := manifests.Parse([]byte(k.manifest("a", k.spec)), manifests.Options{}); len(got.Objects) != 1 || got.Objects[0].Key().String() != k.key {
		t.Fatalf("got %+v, want %s", got, k.key)
	}
	if got := manifests.Parse([]byte(k.manifest("a", k.invalid)), manifests.Options{}).Errors; len(got) != 1 || got[0].Line != 2 {
		t.Fatalf("got %v, want an error on line 2", got)
	}

	root, all := t.TempDir(), k.root+k.collection
	n := startNode(t, root)
	n.send("POST", "/manifests?wait=1m", k.manifest("a", k.spec), 200, k.key)
	n.stop()
	n = startNode(t, root)
	n.send("GET", all+"/a", "", 200, `"apiVersion":"`+k.version+`"`, k.defaulted)
	n.send("GET", "/manifests", "", 200, k.key)

	namespaced := strings.HasPrefix(k.collection, "/namespaces/")
	n.send("GET", k.root, "", 200, fmt.Sprintf(`"namespaced":%t,"kind":%q,"verbs":["create","delete","deletecollection","get","list","patch","update","watch"]`, namespaced, k.kind))
	n.send("GET", "/apis", "", 200, k.version)
	n.send("GET", "/openapi/v3"+k.root, "", 200, k.kind)
	if names := n.send("GET", "/api/v1/namespaces", "", 200); strings.Contains(names, `"shop"`) != namespaced || strings.Contains(names, `""`) {
		t.Errorf("the namespaces are %s", names)
	}
	n.send("GET", all+"?fieldSelector=metadata.name=a", "", 200, k.kind+"List", k.defaulted)
	n.expect(n.open("GET", all, "", "application/json;as=Table;g=meta.k8s.io;v=v1"), 200, `"cells":`+k.cells)

	watch := n.open("GET", all+"?watch=true&timeoutSeconds=120", "", "application/json")
	defer watch.Body.Close()
	events := bufio.NewScanner(watch.Body)
	sees := func(change, name string) {
		t.Helper()
		for events.Scan() && strings.Contains(events.Text(), "BOOKMARK") {
			continue
		}
		if !strings.Contains(events.Text(), `"type":"`+change+`"`) || !strings.Contains(events.Text(), `"name":"`+name+`"`) {
			t.Fatalf("the watch has %q, want %s of %s", events.Text(), change, name)
		}
	}
	sees("ADDED", "a")
	n.send("POST", all, k.manifest("b", k.unsupported), 422, k.whyRefused)
	n.send("POST", all, k.manifest("b", k.spec), 201, k.defaulted)
	sees("ADDED", "b")
	n.send("PATCH", all+"/b", `{"spec":{`+k.edit+`}}`, 200, k.edit, `"generation":2`)
	sees("MODIFIED", "b")
	n.send("DELETE", all+"/b", "", 200, "Success")
	sees("DELETED", "b")
	n.send("DELETE", "/manifests?wait=1m", k.manifest("a", k.spec), 200, k.key)
	sees("DELETED", "a")
	n.stop()
	startNode(t, root).send("GET", all, "", 200, `"items":[]`)
}
