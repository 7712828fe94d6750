package registry

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
)

func TestHandWrittenEntriesStay(t *testing.T) {
	r := newRig(t)
	const manifest = `{"id": "mine",  "uuid": "u1", "containers": [{"name": "c", "image": "x", "ports": [{"containerPort": 80, "hostPort": 81}]}]}`
	for i, written := range []string{
		"[" + manifest + "]", `{"kind": "ContainerManifestList", "items": [` + manifest + "]}", manifest,
		`# by hand
- id: mine
  uuid: u1
  containers:
  - &c {name: c, image: x, env: [{name: V, value: 1.10}, {name: W, value: yes}, {name: M, value: 0644}, {name: D, value: 2014-06-06}]}
  - {<<: *c, name: d, ports: [{containerPort: 80, hostPort: 81}]}
---
{apiVersion: v1, kind: Pod, metadata: {name: second}, spec: {containers: [{name: c, image: x}]}}
`} {
		machine := fmt.Sprint("m", i)
		r.put(cluster.ListKey(machine), written)
		before := r.listed(machine)
		twin := newPod("twin", machine)
		twin.UID = "u1"
		r.is(failure(r.CreatePod(r.ctx, twin)), ErrConflict, `"mine"`, "UID")
		r.is(failure(r.CreatePod(r.ctx, newPod("mine", machine))), ErrConflict, "that id")
		r.is(failure(r.CreatePod(r.ctx, newPod("web", machine, 81))), ErrConflict, `held by pod "mine"`)
		must(r.CreatePod(r.ctx, newPod("web", machine)))
		equal(t, len(r.ids(machine)), len(before)+1)
		r.is(r.DeletePod(r.ctx, "web", ""), nil)
		equal(t, r.listed(machine), before)
		if strings.Contains(written, manifest) {
			equal(t, r.value(cluster.ListKey(machine)), "["+manifest+"]")
		}
	}
}

func TestEnvelopeThatAnAgentRefusesIsDropped(t *testing.T) {
	r := newRig(t)
	const manifest = `{"id": "mine", "containers": [{"name": "c", "image": "x"}]}`
	for i, c := range []struct{ written, kept string }{
		{"items:", ""},
		{"kind: PodList\nitems:\n", ""},
		{`{"kind": "List", "namespace": "shop", "items": [` + manifest + "]}", manifest},
		{`{"kind": "ContainerManifestList", "apiVersion": {}, "items": [` + manifest + "]}", manifest},
		{`{"Items": [` + manifest + "]}", manifest},
	} {
		if len(parse([]byte(c.written)).Errors) == 0 {
			t.Errorf("an agent takes %s", c.written)
		}
		machine := fmt.Sprint("m", i)
		r.put(cluster.ListKey(machine), c.written)
		must(r.CreatePod(r.ctx, newPod("web", machine)))
		r.is(r.DeletePod(r.ctx, "web", ""), nil)
		equal(t, r.value(cluster.ListKey(machine)), "["+c.kept+"]")
	}
}

func TestUnreadableListIsLeftAlone(t *testing.T) {
	r := newRig(t)
	key := cluster.ListKey("m1")
	for _, written := range []string{
		`[{"id": `, "words", `{"items": 3}`, `{"itemz": []}`, "&a [*a]",
		"- id: a\n  containers: [{name: c, image: {{ image }}}]", "- id: a\n  containers: [{name: c, image: !env IMAGE}]",
		"items:\n---\n{id: a, containers: [{name: c, image: x}]}",
		`[{id: a, restartPolicy: {never: }, containers: [{name: c, image: x}]}]`,
		`{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"name": "a"}, "spec": {"containers": [{"name": "c", "image": "x"}]}}]}`,
	} {
		r.put(key, "[]")
		must(r.CreatePod(r.ctx, newPod("old", "m1")))
		r.put(key, written)
		r.is(failure(r.CreatePod(r.ctx, newPod("web", "m1"))), ErrConflict, "cannot read the list", key)
		r.is(r.DeletePod(r.ctx, "old", ""), nil)
		equal(t, r.value(key), written)
	}
	r.put(key, "[]")
	must(r.CreatePod(r.ctx, newPod("old", "m1")))
	r.put(key, strings.TrimSuffix(r.value(key), "]"))
	r.is(r.DeletePod(r.ctx, "old", ""), ErrConflict, "mend it")
}

func bigPod(id, machine string, size int) *corev1.Pod {
	pod := newPod(id, machine)
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PAD", Value: strings.Repeat("x", size)}}
	return pod
}

func TestSizeLimits(t *testing.T) {
	r := newRig(t)
	// A pod is stored in two shapes.
	const largest = maxObject/2 - 1024
	r.is(failure(r.CreatePod(r.ctx, bigPod("huge", "", largest+1024))), ErrInvalid, "200 KiB")
	r.is(failure(r.CreatePod(r.ctx, bigPod("huge", "m1", largest+1024))), ErrInvalid, "200 KiB")
	padding := func(size int) string { return `[{"pad": "` + strings.Repeat("x", size) + `"}]` }
	r.put(cluster.ListKey("m1"), padding(maxList-3*largest-1024))
	var placements []Placement
	for i := range 4 {
		placements = append(placements, Placement{must(r.CreatePod(r.ctx, bigPod(fmt.Sprint("p", i), "", largest))), "m1"})
	}
	results := r.Place(r.ctx, placements)
	equal(t, results[:3], make([]error, 3))
	r.is(results[3], ErrConflict, "1280 KiB", "another machine")
	r.is(failure(r.CreatePod(r.ctx, bigPod("more", "m1", 1024))), ErrConflict, "1280 KiB")

	// A list that was overfilled by hand can still shrink.
	r.put(cluster.ListKey("m1"), strings.TrimSuffix(padding(2*largest+4096), "]")+","+r.value(cluster.ListKey("m1"))[1:])
	r.is(r.DeletePod(r.ctx, "p0", ""), nil)
	must(r.UpdatePod(r.ctx, bigPod("p1", "", 1)))
}

func TestListStaysWithinWhatAnAgentReads(t *testing.T) {
	r := newRig(t)
	pod := newPod("web", "m1")
	pod.Spec.Containers[0].Args = slices.Repeat([]string{"a"}, 100)
	r.put(cluster.ListKey("m1"), `[{"pad": [`+strings.Repeat("0,", maxValues-100)+`0]}]`)
	r.is(failure(r.CreatePod(r.ctx, pod)), ErrConflict, "JSON values")
}
