package catalog

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
	"podagent/agent/internal/workloads"
	"podagent/agent/source"
	"podagent/manifests"
)

// rig drives a catalog as the agent does, and keeps what the workers were told.
type rig struct {
	*testing.T
	*Catalog
	root    string
	told    map[types.UID]podspec.Declaration
	leaving []podspec.Declaration
	reports []Report
	// partial counts the news that had edits and was not whole.
	partial int
}

func newRig(t *testing.T, maxPods int) *rig {
	r := &rig{T: t, root: t.TempDir()}
	r.Catalog = r.open(maxPods)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open(maxPods int) *Catalog {
	c, problem, err := Open(r.root, maxPods, []source.Source{source.NewDirectory(source.DirectoryConfig{Path: "/pods"})})
	r.must(err)
	r.must(problem)
	return c
}

func (r *rig) file() string {
	content, err := os.ReadFile(filepath.Join(r.root, storeName))
	r.must(err)
	return string(content)
}

func (r *rig) reconcile(tornDown ...types.UID) (due time.Time) {
	due = r.Reconcile(time.Now())
	r.Steer(readyPods{}, time.Now())
	r.Services()
	r.must(r.Flush(tornDown))
	news := r.TakeNews()
	if news.Whole {
		r.told, r.leaving, r.reports = map[types.UID]podspec.Declaration{}, news.Removed, news.Reports
	} else if len(news.Declared) > 0 {
		r.partial++
	}
	for _, pod := range news.Declared {
		if _, known := r.told[pod.UID]; !known && !news.Whole {
			r.Fatalf("pod %s is edited, and has no worker", pod.Name)
		}
		r.told[pod.UID] = pod
	}
	return due
}

func (r *rig) commitWrite(write *Write, err error) {
	r.Helper()
	r.must(err)
	r.must(write.Commit())
	r.reconcile()
}

func (r *rig) post(text string) { r.commitWrite(r.Merge(*parse(text), false)) }

// content is all that c would store.
func content(c *Catalog) string {
	encoded, _ := json.Marshal(whole(&c.state))
	return string(encoded)
}

// readyPods shows every pod as ready, unless its image is "bad".
type readyPods struct{}

func (readyPods) Preflight(Key, Template) status.Trouble { return status.Trouble{} }

func (readyPods) Replica(pod podspec.Declaration, leaving bool) workloads.Replica {
	replica := workloads.Replica{Pod: workloads.Pod{Object: pod.Pod, Config: pod.Config}, UID: string(pod.UID), Created: pod.Created, Leaving: leaving, InForce: true}
	if pod.Pod == nil {
		replica.Object = parse(podText(pod.Name, "", "gone")).Objects[0].Pod
	} else if pod.Pod.Spec.Containers[0].Image != "bad" {
		replica.Phase, replica.ReadySince = "Running", pod.Created
	}
	return replica
}

func parse(text string) *manifests.Result {
	return new(manifests.Parse([]byte(text), manifests.Options{Origin: "test"}))
}

const podSpec = "{containers: [{name: c, image: %q, envFrom: [{secretRef: {name: key, optional: true}}]}]}"

func podText(name, metadata, image string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: "+podSpec+"}\n", name, metadata, image)
}

func deploymentText(replicas int, image string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {%s: 5s}}, spec: {replicas: %d, "+
		"selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: "+podSpec+"}}}\n", manifests.RollbackAfter, replicas, image)
}

func secretText(value string, immutable bool) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: key}, immutable: %t, data: {value: %s}}\n", immutable, value)
}
