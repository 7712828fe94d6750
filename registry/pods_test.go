package registry

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
)

func TestPodLifeCycle(t *testing.T) {
	r := newRig(t)
	pod := newPod("web", "m1")
	pod.Labels = map[string]string{"app": "web"}
	created := must(r.CreatePod(r.ctx, pod))
	if created.Object.UID == "" || created.Object.CreationTimestamp.IsZero() || pod.UID != "" {
		t.Fatalf("the stored pod, and only that, should get an identity: %+v", created.Object.ObjectMeta)
	}
	equal(t, must(r.GetPod(r.ctx, "web")), created)
	equal(t, r.listed("m1")[0].UID, created.Object.UID)
	r.is(failure(r.CreatePod(r.ctx, newPod("web", "m2"))), ErrAlreadyExists)
	r.is(failure(r.CreatePod(r.ctx, created.Object)), ErrAlreadyExists)
	must(r.CreatePod(r.ctx, newPod("other", "")))
	equal(t, must(r.ListPods(r.ctx, must(ParseQuery("app=web")))), []Pod{created})
	equal(t, len(must(r.ListPods(r.ctx, Query{}))), 2)
	equal(t, must(r.UpdatePod(r.ctx, created.Object)), created)

	edit := newPod("web", "")
	edit.Spec.Containers[0].Image = "web:2"
	updated := must(r.UpdatePod(r.ctx, edit))
	equal(t, must(r.GetPod(r.ctx, "web")), updated)
	equal(t, updated.Object.UID, created.Object.UID)
	equal(t, r.listed("m1")[0].Spec.Containers[0].Image, "web:2")
	r.is(failure(r.UpdatePod(r.ctx, created.Object)), ErrConflict, "has changed")
	r.is(failure(r.UpdatePod(r.ctx, newPod("web", "m2"))), ErrInvalid, "cannot move")
	r.is(failure(r.UpdatePod(r.ctx, newPod("none", ""))), ErrNotFound)
	edit.Namespace = "elsewhere"
	r.is(failure(r.UpdatePod(r.ctx, edit)), ErrInvalid, "namespace")
	edit.UID = "another"
	r.is(failure(r.UpdatePod(r.ctx, edit)), ErrConflict, "UID")
	must(r.UpdatePod(r.ctx, newPod("other", "m2")))
	r.eachPodOnce([]string{"m1", "m2"}, 2)

	r.putStatus("m1", "web", cluster.Status{UID: created.Object.UID})
	r.is(r.DeletePod(r.ctx, "web", "another"), ErrConflict)
	r.is(r.DeletePod(r.ctx, "web", created.Object.UID), nil)
	r.is(r.DeletePod(r.ctx, "web", ""), ErrNotFound)
	r.is(failure(r.GetPod(r.ctx, "web")), ErrNotFound)
	equal(t, r.value(cluster.ListKey("m1")), "[]")
	equal(t, r.keys(cluster.StatusPrefix), nil)
	r.eachPodOnce([]string{"m1", "m2"}, 1)
}

func TestNamesStayInTheirKeys(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"", "a/b", "../kubelet", "a\nb", strings.Repeat("a", 254)} {
		r.is(failure(r.CreatePod(r.ctx, newPod(name, "m1"))), ErrInvalid)
		r.is(failure(r.CreatePod(r.ctx, newPod("web", name+"/"))), ErrInvalid)
		r.is(failure(r.GetPod(r.ctx, name)), ErrInvalid)
		r.is(failure(r.GetController(r.ctx, name)), ErrInvalid)
		r.is(failure(r.GetMachine(r.ctx, name)), ErrInvalid)
		r.is(r.DeleteService(r.ctx, name), ErrInvalid)
		r.is(r.DeleteMachine(r.ctx, name), ErrInvalid)
		r.is(r.UpdateEndpoints(r.ctx, Endpoints{ID: name}), ErrInvalid)
	}
	equal(t, r.keys(cluster.Root), []string{"format"})
}

func TestReportIsOfThisVeryPod(t *testing.T) {
	r := newRig(t)
	uid := must(r.CreatePod(r.ctx, newPod("web", "m1"))).Object.UID
	for _, c := range []struct {
		status cluster.Status
		shown  bool
	}{{cluster.Status{UID: uid}, true}, {cluster.Status{UID: "old", Refused: "no"}, false}, {cluster.Status{Refused: "no"}, true}, {}} {
		r.putStatus("m1", "web", c.status)
		equal(t, must(r.GetPod(r.ctx, "web")).Report != nil, c.shown)
		equal(t, must(r.ListPods(r.ctx, Query{}))[0].Report != nil, c.shown)
	}
}

func TestPlaceAndExplain(t *testing.T) {
	r := newRig(t)
	pending := func(id string, ports ...int32) Pod { return must(r.CreatePod(r.ctx, newPod(id, "", ports...))) }
	first, clashing, stale, gone := pending("first", 8080), pending("clashing", 8080), pending("stale"), pending("gone")
	r.is(r.DeletePod(r.ctx, "gone", ""), nil)
	r.is(r.Explain(r.ctx, stale, "no room"), nil)
	r.is(r.Explain(r.ctx, stale, "no room"), nil)
	r.is(r.Explain(r.ctx, stale, "another reason"), ErrConflict)
	placements := []Placement{{first, "m1"}, {clashing, "m1"}, {stale, "m1"}, {gone, "m1"}, {first, "m2"}}
	for i := range 3 * podsPerTxn {
		placements = append(placements, Placement{pending(fmt.Sprint("p", i)), "m1"})
	}
	results := r.Place(r.ctx, placements)
	r.is(results[1], ErrConflict, `8080/TCP is held by pod "first"`)
	r.is(results[2], ErrConflict, "has changed")
	r.is(results[3], ErrNotFound)
	r.is(results[4], ErrConflict, "twice")
	for _, err := range append(results[5:], results[0]) {
		r.is(err, nil)
	}
	r.is(r.Place(r.ctx, []Placement{{first, "m2"}})[0], ErrConflict)
	r.is(r.Explain(r.ctx, first, "late"), ErrConflict)
	stale = must(r.GetPod(r.ctx, "stale"))
	equal(t, stale.Unplaced, "no room")
	equal(t, r.Place(r.ctx, []Placement{{stale, "m2"}, {clashing, "m2"}}), []error{nil, nil})
	equal(t, must(r.GetPod(r.ctx, "stale")).Unplaced, "")
	r.eachPodOnce([]string{"m1", "m2"}, 3+3*podsPerTxn)

	// Another process has only the list to go by.
	other := r.another()
	other.is(failure(other.UpdatePod(r.ctx, newPod("p0", "", 8080))), ErrConflict, `"first"`)
	must(other.UpdatePod(r.ctx, newPod("first", "", 8080, 8081)))
}

func TestDeleteMachine(t *testing.T) {
	r := newRig(t)
	r.put(cluster.ListKey("m1"), `[{"id": "mine", "containers": [{"name": "c", "image": "x"}]}]`)
	r.put(cluster.MachinesPrefix+"m1", `{"address": "10.0.0.1"}`)
	r.put(cluster.AlivePrefix+"m1", "")
	for i := range 2 * podsPerTxn {
		must(r.CreatePod(r.ctx, newPod(fmt.Sprint("p", i), "m1")))
	}
	must(r.CreatePod(r.ctx, newPod("neighbour", "m10")))
	r.putStatus("m1", "p0", cluster.Status{})
	r.putStatus("m10", "neighbour", cluster.Status{})
	machine := Machine{"m1", true, cluster.Machine{Address: "10.0.0.1"}}
	equal(t, must(r.GetMachine(r.ctx, "m1")), machine)
	equal(t, must(r.ListMachines(r.ctx)), []Machine{machine})
	r.is(r.DeleteMachine(r.ctx, "m1"), ErrConflict, "alive")
	must(r.client.Delete(r.ctx, cluster.AlivePrefix+"m1"))
	r.is(r.DeleteMachine(r.ctx, "m1"), nil)
	r.is(r.DeleteMachine(r.ctx, "m1"), ErrNotFound)
	r.is(failure(r.GetMachine(r.ctx, "m1")), ErrNotFound)
	equal(t, r.ids("m1"), []string{"mine"})
	equal(t, r.keys(cluster.StatusPrefix), []string{"m10/neighbour"})
	r.eachPodOnce([]string{"m10"}, 1)
}

func TestServiceVariables(t *testing.T) {
	r := newRig(t)
	env := func(list []corev1.EnvVar) (pairs []string) {
		for _, variable := range list {
			pairs = append(pairs, variable.Name+"="+variable.Value)
		}
		return pairs
	}
	pod := newPod("web", "")
	pod.Spec.InitContainers = []corev1.Container{pod.Spec.Containers[0]}
	pod.Spec.InitContainers[0].Name = "init"
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "MY_DB_PORT", Value: "own"}, {Name: "SERVICE_HOST", Value: "$(SERVICE_HOST):1"}}
	waiting := must(r.CreatePod(r.ctx, pod))
	foreign := newService("foreign", corev1.ServiceTypeClusterIP, 1)
	foreign.Namespace = "elsewhere"
	must(r.CreateService(r.ctx, foreign))
	must(r.CreateService(r.ctx, newService("my-db", corev1.ServiceTypeClusterIP, 80)))
	r.put(cluster.MachinesPrefix+"m1", `{"address": "10.0.0.1"}`)
	r.is(r.Place(r.ctx, []Placement{{waiting, "m1"}})[0], nil)

	all := strings.Fields(`SERVICE_HOST=10.0.0.1 MY_DB_SERVICE_HOST=my-db MY_DB_SERVICE_PORT=80 MY_DB_PORT=tcp://my-db:80 MY_DB_SERVICE_PORT_P80=80
		MY_DB_PORT_80_TCP=tcp://my-db:80 MY_DB_PORT_80_TCP_PROTO=tcp MY_DB_PORT_80_TCP_PORT=80 MY_DB_PORT_80_TCP_ADDR=my-db`)
	spec := r.listed("m1")[0].Spec
	equal(t, env(spec.InitContainers[0].Env), all)
	equal(t, env(spec.Containers[0].Env), append(append(all[:3:3], all[4:]...), "MY_DB_PORT=own", "SERVICE_HOST=$(SERVICE_HOST):1"))
	equal(t, must(r.GetPod(r.ctx, "web")).Object.Spec.Containers, pod.Spec.Containers)

	r.is(r.DeleteService(r.ctx, "my-db"), nil)
	pod.Labels = map[string]string{"edited": "yes"}
	must(r.UpdatePod(r.ctx, pod))
	equal(t, r.listed("m1")[0].Labels, pod.Labels)
	equal(t, r.listed("m1")[0].Spec, spec)

	unlinked := newPod("unlinked", "m2")
	unlinked.Spec.EnableServiceLinks = new(false)
	must(r.CreatePod(r.ctx, unlinked))
	must(r.CreatePod(r.ctx, newPod("linked", "m2")))
	equal(t, env(r.listed("m2")[0].Spec.Containers[0].Env), nil)
	equal(t, env(r.listed("m2")[1].Spec.Containers[0].Env), []string{"SERVICE_HOST=m2"})
}

func TestLostListIsMadeAgain(t *testing.T) {
	r := newRig(t)
	must(r.CreatePod(r.ctx, newPod("first", "a")))
	must(r.CreatePod(r.ctx, newPod("second", "a")))
	whole := r.value(cluster.ListKey("a"))

	must(r.client.Delete(r.ctx, cluster.ListKey("a")))
	must(r.CreatePod(r.ctx, newPod("third", "a")))
	equal(t, r.ids("a"), []string{"first", "second", "third"})

	r.put(cluster.ListKey("a"), "\n")
	r.is(r.DeletePod(r.ctx, "third", ""), nil)
	equal(t, r.value(cluster.ListKey("a")), whole)
}
