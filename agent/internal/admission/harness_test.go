package admission

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/controllers"
	"podagent/agent/internal/events"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/store"
	"podagent/agent/source"
	"podagent/manifests"
)

// rig joins admission, a store and the controllers as the agent does, and stands in for the workers.
type rig struct {
	*testing.T
	*Admission
	controllers *controllers.Manager
	root        string
	maxPods     int
	status      *Status
	// asked counts, by workload, the steps that its controller took.
	asked map[Key]int
}

// named is a source that only a test speaks for.
type named struct {
	source.Source
	kind     source.Kind
	location string
}

func (s named) Kind() source.Kind { return s.kind }
func (s named) Location() string  { return s.location }

var sources = []source.Source{named{kind: source.KindFile, location: "/pods"}, named{kind: source.KindHTTP, location: "http://host/pods"}, named{kind: source.KindEtcd, location: "/etcd"}}

func newRig(t *testing.T, maxPods int) *rig {
	r := &rig{T: t, root: t.TempDir(), maxPods: maxPods, asked: map[Key]int{}}
	r.restart()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() *store.Store {
	s, problem, err := store.Open(r.root)
	r.must(err)
	r.must(problem)
	return s
}

func (r *rig) restart() {
	s, recorder := r.open(), events.NewRecorder("box", func() {})
	r.Admission = New(s, r.maxPods, sources, recorder)
	r.controllers = controllers.New(s, r, recorder, func() bool { return false })
}

func (r *rig) file() string {
	content, err := os.ReadFile(store.Path(r.root))
	r.must(err)
	return string(content)
}

func (r *rig) leaving() (uids []types.UID) {
	for uid := range r.store.Snapshot().Tombstones() {
		uids = append(uids, uid)
	}
	return uids
}

func (r *rig) sync(tornDown ...types.UID) (due time.Time) {
	due = r.Sync(time.Now())
	r.controllers.Sync(time.Now())
	r.must(r.store.Flush(tornDown))
	r.controllers.Due(time.Now())
	r.status = r.Status()
	return due
}

func (r *rig) write(draft func(*Write) error) {
	r.Helper()
	w := r.Begin(false)
	r.must(draft(w))
	r.must(w.Commit())
	r.sync()
}

func (r *rig) post(text string) { r.write(func(w *Write) error { return w.Merge(*parse(text)) }) }

func (r *rig) remove(kind manifests.Kind, name string) {
	r.write(func(w *Write) error { return w.Delete(Key{Kind: kind, Namespace: "default", Name: name}) })
}

// stored is all that a snapshot has on the disk.
func stored(now *store.Snapshot) (lines []string) {
	for e := range now.All() {
		encoded, _ := json.Marshal(e)
		lines = append(lines, string(encoded))
	}
	for _, pod := range now.Tombstones() {
		encoded, _ := json.Marshal(pod)
		lines = append(lines, string(encoded))
	}
	return lines
}

func (r *rig) Preflight(workload store.Entry) status.Problem {
	r.asked[workload.Key()]++
	return status.Problem{}
}

// ReportOf shows every declared pod as ready, unless its image is "bad".
func (r *rig) ReportOf(uid types.UID, leaving bool) *status.Report {
	now := r.store.Snapshot()
	pod, report := now.Declaration(now.PodWithUID(uid)), &status.Report{Object: &corev1.Pod{}, UpToDate: true, Steady: true}
	if !leaving && pod.Pod != nil {
		report.Applied = &podspec.Version{Pod: pod.Pod, Config: pod.Config}
		if pod.Pod.Spec.Containers[0].Image != "bad" {
			ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(pod.Created)}
			report.Object.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{ready}}
		}
	}
	return report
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
