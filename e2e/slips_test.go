//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSlipsInTheDirectory(t *testing.T) {
	n := startNode(t, "-file_check_frequency=1h")
	path := func(name string) string { return filepath.Join(n.Config, name) }
	const waiting = "has been quiet for"
	start := "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  terminationGracePeriodSeconds: 1\n  containers:\n  - name: c\n    image: " + n.image + "\n"
	end := "    env: [{name: A, value: b}]\n"
	n.WriteFile("web.yaml", start+end)
	n.WriteFile("db.yaml", n.simple("db"))
	n.AwaitReady("web")
	n.AwaitReady("db")
	before := n.containers()

	// A checkout has deleted one file and begun another, and is busy elsewhere for longer than the delay.
	n.Must(os.Mkdir(path(".git"), 0o755))
	n.Must(os.WriteFile(path(".git/index.lock"), nil, 0o644))
	n.Must(os.Remove(path("db.yaml")))
	n.Must(os.WriteFile(path("web.yaml"), []byte(start), 0o644))
	n.AwaitBody("/manifests", "takes effect once "+n.Config+" "+waiting)
	n.Must(os.Remove(path(".git/index.lock")))

	// Then a download to a temporary name goes on.
	n.WriteFile("web.yaml", start+end)
	n.WriteFile("db.yaml", n.simple("db"))
	n.Eventually("nothing waits", func() bool { return !strings.Contains(n.Call(http.StatusOK, "GET", "/manifests", ""), waiting) })
	n.Must(os.Remove(path("db.yaml")))
	n.Eventually("the removal is put off", func() bool {
		n.Must(os.WriteFile(path(".db.yaml.part"), []byte("x"), 0o644))
		return strings.Contains(n.Call(http.StatusOK, "GET", "/manifests", ""), waiting)
	})

	// One pod ends up in a broken file and one in a folder, while the agent is restarted.
	n.WriteFile("caf\xe9.yaml", n.simple("db")+"]")
	n.Must(os.Mkdir(path("apps"), 0o755))
	n.Must(os.Rename(path("web.yaml"), path("apps/web.yaml")))
	n.WriteFile("marker.yaml", n.simple("marker"))
	n.AwaitReady("marker")
	n.crashAndStart()
	n.Must(os.Remove(path("marker.yaml")))
	n.Eventually("the marker is removed", func() bool { return len(n.podContainers("marker")) == 0 })
	n.contains(n.Call(http.StatusOK, "GET", "/manifests", ""), "folders are not read", "default/web is gone from", "default/db is gone from")
	n.AwaitBody("/events", "folders are not read")
	if after := n.containers(); !slices.Equal(after, before) {
		t.Fatalf("something was restarted: %v, then %v", before, after)
	}

	n.Must(os.Rename(path("apps"), path("disabled")))
	n.Eventually("what was set aside is removed", func() bool { return len(n.podContainers("web")) == 0 })
	n.AwaitBody("/manifests", `"ignored"`)
}
