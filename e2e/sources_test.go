//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestDirectory(t *testing.T) {
	n := startNode(t, "-file_check_frequency=1h")
	path := filepath.Join(n.Config, "pods.YAML")
	n.WriteFile("pods.yaml.bak", n.simple("leftover"))
	n.WriteFile("pods.YAML", n.simple("a")+n.simple("b"))
	n.AwaitReady("a")
	n.AwaitReady("b")
	before := n.containers()
	n.contains(n.Call(http.StatusConflict, "DELETE", "/pods/default/a", ""), path)

	n.WriteFile(".saving", n.simple("a")+n.simple("b"))
	n.Must(os.Rename(filepath.Join(n.Config, ".saving"), path))
	n.Must(os.Remove(path))
	writer, err := os.Create(path)
	n.Must(err)
	_, err = writer.WriteString(n.simple("a"))
	n.Must(err)
	n.AwaitBody("/manifests", "being written")

	// A removal that was wrongly begun above would be done before this one is said to be late.
	n.WriteFile("marker.yaml", n.simple("marker"))
	n.AwaitReady("marker")
	before = slices.Sorted(slices.Values(append(before, n.podContainers("marker")...)))
	n.Must(os.Remove(filepath.Join(n.Config, "marker.yaml")))
	n.AwaitBody("/manifests", "default/marker is gone from")
	if after := n.containers(); !slices.Equal(after, before) {
		t.Fatalf("saving restarted something: %v, then %v", before, after)
	}

	n.Must(writer.Close())
	n.Eventually("the dropped document is removed", func() bool { return len(n.containers()) == 2 })
	n.AwaitReady("a")
}

func TestURL(t *testing.T) {
	var content atomic.Pointer[string]
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if body := content.Load(); body != nil {
			_, _ = w.Write([]byte(*body))
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(site.Close)
	n := startNode(t, "-manifest_url", site.URL, "-http_check_frequency=100ms")
	content.Store(new("version: v1beta1\ncontainers:\n- image: " + n.image + "\n"))
	id := n.AwaitReady("1").ContainerStatuses[0].ContainerID
	n.Get("/podInfo?podID=1.default.http")

	content.Store(nil)
	n.Stop()
	n.Start()
	n.AwaitBody("/manifests", `"stale"`)
	if got := n.AwaitReady("1").ContainerStatuses[0].ContainerID; got != id {
		t.Errorf("a failing URL restarted the pod")
	}
	content.Store(new("[]"))
	n.Eventually("the pod is removed", func() bool { return len(n.containers()) == 0 })
}

func TestRunOnce(t *testing.T) {
	n := newNode(t, "-runonce")
	n.WriteFile("web.yaml", n.simple("web"))
	code, output := n.runToExit()
	if n.contains(output, "default/web: Running\n"); code != 0 || len(n.containers(isRunning)) != 2 {
		t.Errorf("exit %d, running %v", code, n.containers(isRunning))
	}
	n.WriteFile("absent.yaml", n.pod("absent", "containers: [{name: c, image: absent, imagePullPolicy: Never}]"))
	code, output = n.runToExit()
	if n.contains(output, "default/web: Running\n", "default/absent: failed: ErrImageNeverPull"); code != 1 {
		t.Errorf("exit %d", code)
	}
}

func TestStartUpFailuresTakeOneLine(t *testing.T) {
	n := newNode(t)
	endpoint := n.engine.endpointFlag()
	n.Flags = append(n.Flags, endpoint+"=unix://"+filepath.Join(t.TempDir(), "absent.sock"))
	n.Start()
	n.contains(n.Call(http.StatusServiceUnavailable, "GET", "/healthz", ""), "absent.sock")
	n.contains(n.Log(), endpoint)

	elsewhere := "-root_dir=" + t.TempDir()
	for remedy, flags := range map[string][]string{
		"-root_dir": nil,
		"-port":     {elsewhere, "-port=" + n.URL[strings.LastIndex(n.URL, ":")+1:]},
		endpoint:    {elsewhere, "-runonce"},
	} {
		if code, output := n.runToExit(flags...); code != 1 || strings.Count(output, "\n") != 1 || !strings.Contains(output, remedy) {
			t.Errorf("%v: exit %d, %q", flags, code, output)
		}
	}
}
