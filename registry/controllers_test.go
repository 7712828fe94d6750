package registry

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
)

func TestControllerLifeCycle(t *testing.T) {
	r := newRig(t)
	created := must(r.CreateController(r.ctx, newController("web")))
	r.is(failure(r.CreateController(r.ctx, newController("web"))), ErrAlreadyExists)
	r.is(failure(r.UpdateController(r.ctx, newController("none"))), ErrNotFound)
	equal(t, must(r.GetController(r.ctx, "web")), created)
	equal(t, must(r.ListControllers(r.ctx, must(ParseQuery("tier=front")))), []*corev1.ReplicationController{created})
	equal(t, len(must(r.ListControllers(r.ctx, must(ParseQuery("tier!=front"))))), 0)

	replica := must(r.CreateReplica(r.ctx, created))
	if id := replica.Object.Name; !strings.HasPrefix(id, "web-") || len(id) != 9 || replica.Object.Labels["app"] != "web" {
		t.Errorf("got the replica %+v", replica.Object.ObjectMeta)
	}
	equal(t, r.keys(cluster.PendingPrefix), []string{replica.Object.Name})
	equal(t, must(r.UpdatePod(r.ctx, newPod(replica.Object.Name, ""))).Controller, "web")

	edit := created.DeepCopy()
	edit.Spec.Template.Spec.NodeName = "m1"
	updated := must(r.UpdateController(r.ctx, edit))
	r.is(failure(r.UpdateController(r.ctx, edit)), ErrConflict)
	r.is(failure(r.CreateReplica(r.ctx, created)), ErrConflict)
	pinned := must(r.CreateReplica(r.ctx, updated))
	equal(t, r.ids("m1"), []string{pinned.Object.Name})

	r.is(r.DeleteController(r.ctx, "web", false), nil)
	r.is(r.DeleteController(r.ctx, "web", false), ErrNotFound)
	r.is(failure(r.CreateReplica(r.ctx, updated)), ErrConflict)
	equal(t, must(r.GetPod(r.ctx, pinned.Object.Name)).Controller, "web")
}

func TestKeptPodsAreNeverOrphans(t *testing.T) {
	r := newRig(t)
	owners := func(pods []Pod) map[string]int {
		count := map[string]int{}
		for _, pod := range pods {
			count[pod.Controller]++
		}
		return count
	}
	// One pod is adopted from an earlier controller.
	adopted := must(r.CreateReplica(r.ctx, must(r.CreateController(r.ctx, newController("web")))))
	r.is(r.DeleteController(r.ctx, "web", false), nil)
	controller := must(r.CreateController(r.ctx, newController("web")))
	for range 129 {
		must(r.CreateReplica(r.ctx, controller))
	}
	mirror := r.Follow(r.ctx)
	before := must(mirror.Current(r.ctx))
	r.is(r.DeleteController(r.ctx, "web", true), nil)
	after := must(mirror.Next(r.ctx, before.Revision))
	equal(t, after.Revision, before.Revision+1)
	equal(t, len(after.Controllers), 0)
	equal(t, owners(sorted(after.Pods, nil)), map[string]int{"": 130})
	equal(t, must(r.GetPod(r.ctx, adopted.Object.Name)).Controller, "")

	must(r.CreateReplica(r.ctx, must(r.CreateController(r.ctx, newController("web")))))
	must(r.CreateController(r.ctx, newController("podless")))
	r.is(r.DeleteController(r.ctx, "podless", true), nil)
	equal(t, owners(must(r.ListPods(r.ctx, Query{}))), map[string]int{"": 130, "web": 1})
	equal(t, r.keys(releasedPrefix), []string{"web"})
}
