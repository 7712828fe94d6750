//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

// passOnePercent fills the private, nearly empty /run on which a test's
// containerd keeps its images. Docker's disk has a system on it.
func (n *node) passOnePercent() {
	if _, private := n.engine.(*containerd); !private {
		return
	}
	disk, err := container.DiskAt("/run")
	n.must(err)
	ballast, err := os.CreateTemp("/run", "ballast")
	n.must(err)
	n.Cleanup(func() { _ = ballast.Close() })
	n.must(os.Remove(ballast.Name()))
	n.must(syscall.Fallocate(int(ballast.Fd()), 0, 0, int64(disk.Used+disk.Available)/100))
}

func TestImageGCRemovesOnlyWhatWasPulledAndIsUnused(t *testing.T) {
	n := startNode(t, "-image_gc_high_threshold=1", "-image_gc_low_threshold=0")
	n.passOnePercent()
	unused, needed := testkit.StartRegistry(t, false, nil)+"/app:1", testkit.StartRegistry(t, false, nil)+"/app:1"
	// The images hold no program, so their containers never get past the init container.
	waiting := func(policy string, images ...string) string {
		var containers []string
		for i, image := range images {
			containers = append(containers, "{name: c"+string(rune('0'+i))+", command: [/none], imagePullPolicy: "+policy+", image: '"+image+"'}")
		}
		return n.pod("p", "initContainers: [{name: wait, image: IMAGE, args: [sleep]}], containers: ["+strings.Join(containers, ", ")+"]")
	}
	n.call(http.StatusOK, "POST", "/manifests", waiting("IfNotPresent", unused, needed))
	n.awaitBody("/events", `pulled image \"`+unused)
	n.awaitBody("/events", `pulled image \"`+needed)
	n.call(http.StatusOK, "DELETE", "/pods/default/p?wait=90s", "")
	n.apply("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: idle}\nspec: {replicas: 0, selector: {matchLabels: {a: b}}, " +
		"template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: '" + needed + "'}]}}}")

	// A restart ends the grace that a pull gives.
	n.stop(syscall.SIGTERM)
	n.start()
	n.awaitBody("/events", "removed the unused image "+unused)
	n.awaitBody("/events", "FreeDiskSpaceFailed")
	if removals := strings.Count(n.get("/events"), "ImageRemoved"); removals != 1 {
		t.Errorf("%d images were removed", removals)
	}
	n.call(http.StatusOK, "POST", "/manifests", waiting("Never", unused))
	n.awaitBody("/events", "ErrImageNeverPull")
}
