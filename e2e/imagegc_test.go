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
	n.Must(err)
	ballast, err := os.CreateTemp("/run", "ballast")
	n.Must(err)
	n.Cleanup(func() { _ = ballast.Close() })
	n.Must(os.Remove(ballast.Name()))
	n.Must(syscall.Fallocate(int(ballast.Fd()), 0, 0, int64(disk.Used+disk.Available)/100))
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
	n.Call(http.StatusOK, "POST", "/manifests", waiting("IfNotPresent", unused, needed))
	n.AwaitBody("/events", `pulled image \"`+unused)
	n.AwaitBody("/events", `pulled image \"`+needed)
	n.Call(http.StatusOK, "DELETE", "/pods/default/p?wait=3m", "")
	n.Apply("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: idle}\nspec: {replicas: 0, selector: {matchLabels: {a: b}}, " +
		"template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: '" + needed + "'}]}}}")

	// A restart ends the grace that a pull gives.
	n.Stop()
	n.Start()
	n.AwaitBody("/events", "removed the unused image "+unused)
	n.AwaitBody("/events", "FreeDiskSpaceFailed")
	if removals := strings.Count(n.Get("/events"), "ImageRemoved"); removals != 1 {
		t.Errorf("%d images were removed", removals)
	}
	n.Call(http.StatusOK, "POST", "/manifests", waiting("Never", unused))
	n.AwaitBody("/events", "ErrImageNeverPull")
}
