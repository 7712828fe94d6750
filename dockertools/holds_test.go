package dockertools_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"podagent/dockertools"
)

func TestHoldsAreTagsOnTheContainerdStoreOnly(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	id := func(digit string) string { return "sha256:" + strings.Repeat(digit, 64) }
	pinned, untagged, gone := id("1"), id("2"), id("3")
	listing := func(tags ...string) {
		engine.on("GET /images/json", reply(http.StatusOK, fmt.Sprintf(`[{"Id":%q,"RepoTags":["%s"]},{"Id":%q},{"Id":%q,"RepoTags":["other:1"]}]`,
			pinned, strings.Join(tags, `","`), untagged, id("4"))))
	}
	var hold string
	engine.on("POST /images/"+pinned+"/tag", func(w http.ResponseWriter, r *http.Request) {
		hold = strings.TrimPrefix(r.FormValue("repo"), "docker.io/library/") + ":" + r.FormValue("tag")
		w.WriteHeader(http.StatusCreated)
	})
	listing("app:1")
	engine.on("GET /info", reply(http.StatusOK, `{"DriverStatus":[["Backing Filesystem","extfs"]]}`),
		reply(http.StatusOK, `{"DriverStatus":[["driver-type","io.containerd.snapshotter.v1"]]}`))
	all := []string{pinned, untagged, gone}
	must(t, runtime.HoldImages(t.Context(), all))
	engine.wantRequests("GET /info")
	must(t, runtime.HoldImages(t.Context(), all))
	engine.wantRequests("GET /info", "GET /images/json", "POST /images/"+pinned+"/tag")

	listing("app:1", hold)
	must(t, runtime.HoldImages(t.Context(), all))
	must(t, runtime.ReleaseImages(t.Context(), all))
	engine.wantRequests("GET /info", "GET /images/json", "GET /images/json")
	// The collector would take an image with a further tag for somebody else's.
	if images, err := runtime.ListImages(t.Context()); err != nil || !slices.Equal(images[0].Tags, []string{"app:1"}) {
		t.Errorf("listed %+v, %v", images, err)
	}
	engine.on("DELETE /images/"+hold, reply(http.StatusOK, "[]"))
	must(t, runtime.ReleaseImages(t.Context(), nil))
	engine.wantRequests("GET /images/json", "GET /images/json", "DELETE /images/"+hold)
}
