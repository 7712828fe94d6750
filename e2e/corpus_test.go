//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

// What a real manifest may not keep when it is run in a test.
var (
	imageField    = regexp.MustCompile(`("?image"?: *"?)[^",\n]+`)
	hostPortField = regexp.MustCompile(`("?hostPort"?: *)\d+`)
	commandField  = regexp.MustCompile(`("?command"?:)(\s*\[[^\]]*\]|(\n +- ".*")+)`)
	hostDirField  = regexp.MustCompile(`(hostDir:\s+path: ).*`)
	varMountField = regexp.MustCompile(`(mountPath: )/`)
	notRunnable   = regexp.MustCompile(`"kind": "(ReplicationController|Service)"|\.tsv$`)
)

// harmless keeps a manifest's text and shape, with the test's own image, ports and paths.
func (n *node) harmless(text string) string {
	text = imageField.ReplaceAllString(text, "${1}"+n.image)
	text = commandField.ReplaceAllString(text, `${1} ["sleep"]`)
	text = hostDirField.ReplaceAllString(text, "${1}"+n.TempDir())
	text = varMountField.ReplaceAllString(text, "${1}/mnt/")
	return hostPortField.ReplaceAllStringFunc(text, func(field string) string {
		return hostPortField.ReplaceAllString(field, fmt.Sprint("${1}", testkit.FreePort(n.TB)))
	})
}

// TestEarlyManifests runs the 2014 example and the corpus of that year, from a directory and by post.
func TestEarlyManifests(t *testing.T) {
	n := startNode(t)
	// Its default command holds no port, so several containers of one pod can run it.
	sleeper := fmt.Sprintf("podagent-test-sleeper:%d", os.Getpid())
	n.engine.deriveImage(sleeper, "sleep")
	n.image = sleeper
	for _, path := range append(testkit.Corpus(t, "2014/*"), "testdata/early.manifest") {
		content, err := os.ReadFile(path)
		n.Must(err)
		if notRunnable.Match(content) || notRunnable.MatchString(path) {
			continue
		}
		name, text := filepath.Base(path), n.harmless(string(content))
		if strings.Contains(text, "\n  -name:") {
			n.contains(n.Call(http.StatusBadRequest, "POST", "/manifests", text), `"line":23`, `"field":"volumes"`)
			continue
		}

		n.WriteFile(name, text)
		n.AwaitBody("/manifests", name+`","state":"applied"`)
		n.expectAllRunning(name)
		n.Must(os.Remove(filepath.Join(n.Config, name)))
		n.AwaitBody("/pods", `"items":[]`)

		n.Call(http.StatusOK, "POST", "/containers?wait=3m", text)
		n.expectAllRunning(name)
		n.Call(http.StatusOK, "POST", "/containers?wait=3m", "[]")
	}
}

func (n *node) expectAllRunning(file string) {
	n.Helper()
	pods := decode[corev1.PodList](n, n.Get("/pods")).Items
	if len(pods) == 0 {
		n.Fatalf("%s declares nothing: %s", file, n.Get("/manifests"))
	}
	for _, pod := range pods {
		for _, container := range n.AwaitReady(pod.Name).ContainerStatuses {
			target := pod.Name + "/" + container.Name
			n.contains(n.Get("/podInfo?podID="+pod.Name), `"`+container.Name+`":{"state":{"running"`)
			n.contains(n.run(target, "hostname"), pod.Name)
			n.contains(n.Get("/stats/"+target), `"cpu"`)
			n.Get("/containerLogs/" + target)
		}
	}
}
