package view

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"podagent/agent/internal/controllers/workloads"
	"podagent/agent/internal/store"
	"podagent/internal/kinds"
	"podagent/manifests"
)

func TestEveryWorkloadHasAControllerAndAStatus(t *testing.T) {
	const (
		lasting = `selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: x}]}}`
		batch   = `parallelism: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: x}]}}`
	)
	// Each asks for two pods at once if it can, since a kind that no controller knows gets one.
	specs := map[*kinds.Kind]string{
		kinds.Deployment:            "replicas: 2, " + lasting,
		kinds.ReplicaSet:            "replicas: 2, " + lasting,
		kinds.ReplicationController: "replicas: 2, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: x}]}}",
		kinds.StatefulSet:           "replicas: 2, podManagementPolicy: Parallel, " + lasting,
		kinds.DaemonSet:             lasting,
		kinds.Job:                   batch,
		kinds.CronJob:               `schedule: "* * * * *", jobTemplate: {spec: {` + batch + "}}",
	}
	empty, _, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range kinds.All {
		if !kind.IsWorkload() {
			continue
		}
		manifest := fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: a}, spec: {%s}}", kind.APIVersion(), kind.Kind, specs[kind])
		parsed := manifests.Parse(manifest, manifests.Options{})
		if len(parsed.Objects) != 1 {
			t.Errorf("%s needs a valid entry in specs: %v", kind.Kind, parsed.Errors)
			continue
		}
		in := workloads.Input{Object: parsed.Objects[0], Now: time.Date(2030, 1, 1, 0, 0, 30, 0, time.UTC)}
		out := workloads.Step(in)
		if len(out.Pods) == 0 {
			in.State, in.Now = out.State, in.Now.Add(time.Minute)
			out = workloads.Step(in)
		}
		if want := in.Object.PodCount(); len(out.Pods) != want {
			t.Errorf("%s gets %d pods of %d: give it a controller in workloads.Step", kind.Kind, len(out.Pods), want)
		}
		entry := store.Entry{Kind: manifests.Kind(kind.Kind), Namespace: "default", Name: "a", Object: in.Object}
		entry.Controller.Workload = out.Status
		shown := (&World{Store: empty.Snapshot()}).Show(entry).Value
		if reflect.ValueOf(shown).Elem().FieldByName("Status").IsZero() {
			t.Errorf("%s is shown with no status: give it one in World.Show", kind.Kind)
		}
	}
}
