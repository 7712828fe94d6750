//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"podagent/internal/testkit"
)

func TestImageGCRemovesOnlyWhatWasPulledAndIsUnused(t *testing.T) {
	// Any disk with a system on it is past these marks.
	n := startNode(t, "-image_gc_high_threshold=1", "-image_gc_low_threshold=0")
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
