package registry

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
)

func podIDs(state State) []string { return slices.Sorted(maps.Keys(state.Pods)) }

// holdingFirstWatch returns a Registry whose first watch hangs until release is closed.
func (r rig) holdingFirstWatch(release <-chan struct{}) rig {
	var held atomic.Bool
	return r.another(grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		if strings.HasSuffix(method, "/Watch") && !held.Swap(true) {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return open(ctx, desc, conn, method, options...)
	}))
}

func TestMirrorFollows(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	mirror := r.Follow(ctx)
	pod := must(r.CreatePod(r.ctx, newPod("web", "")))
	must(r.CreateService(r.ctx, newService("web", corev1.ServiceTypeClusterIP, 80)))
	before := must(mirror.Current(r.ctx))
	r.is(r.Place(r.ctx, []Placement{{pod, "m1"}})[0], nil)
	equal(t, must(mirror.Next(r.ctx, before.Revision)).Pods["web"], must(r.GetPod(r.ctx, "web")))

	_, at := mirror.look(func(int64) bool { return false })
	r.is(r.DeleteService(r.ctx, "web"), nil)
	r.put(cluster.AlivePrefix+"m1", "")
	r.putStatus("m1", "web", cluster.Status{UID: pod.Object.UID})
	outside := r.put("/elsewhere", "")
	equal(t, must(mirror.Current(r.ctx)), State{
		outside, map[string]Pod{"web": must(r.GetPod(r.ctx, "web"))}, nil,
		map[string]Service{}, map[string]Endpoints{}, map[string]Machine{"m1": {Name: "m1", Alive: true}},
	})
	if _, now := mirror.look(func(int64) bool { return false }); now.watch != at.watch {
		t.Error("a write outside the registry cost a new listing")
	}
	equal(t, before.Pods["web"], pod)
	equal(t, []int{len(before.Services), len(before.Endpoints), len(before.Machines)}, []int{1, 1, 0})
	stop()
	r.is(failure(mirror.Next(r.ctx, outside)), ErrUnavailable)
}

func TestMirrorAfterCompaction(t *testing.T) {
	r := newRig(t)
	must(r.CreatePod(r.ctx, newPod("old", "m1")))
	release := make(chan struct{})
	mirror := r.holdingFirstWatch(release).Follow(r.ctx)
	before := must(mirror.Next(r.ctx, 0))
	r.is(r.DeletePod(r.ctx, "old", ""), nil)
	must(r.CreatePod(r.ctx, newPod("new", "m1")))
	must(r.client.Compact(r.ctx, r.put("/elsewhere", "")))
	close(release)
	equal(t, podIDs(must(mirror.Next(r.ctx, before.Revision))), []string{"new"})
}

func TestCurrentLeavesASilentWatch(t *testing.T) {
	r := newRig(t)
	mirror := r.holdingFirstWatch(nil).Follow(r.ctx)
	must(mirror.Next(r.ctx, 0))
	must(r.CreatePod(r.ctx, newPod("web", "m1")))
	equal(t, podIDs(must(mirror.Current(r.ctx))), []string{"web"})
}

func TestMirrorAfterRestoredBackup(t *testing.T) {
	r := newRig(t)
	mirror := r.holdingFirstWatch(nil).Follow(r.ctx)
	must(mirror.Next(r.ctx, 0))
	const lostRevision = 1000
	mirror.update(func() { mirror.view.revision = lostRevision })
	must(r.CreatePod(r.ctx, newPod("web", "m1")))
	equal(t, podIDs(must(mirror.Current(r.ctx))), []string{"web"})
	equal(t, podIDs(must(mirror.Next(r.ctx, lostRevision))), []string{"web"})
}

func TestUnreadableValuesAreSkipped(t *testing.T) {
	r := newRig(t)
	mirror := r.Follow(r.ctx)
	controller := must(r.CreateController(r.ctx, newController("web")))
	id := must(r.CreateReplica(r.ctx, controller)).Object.Name
	must(r.CreatePod(r.ctx, newPod("web", "m1")))
	good := r.value(cluster.ControllersPrefix + "web")
	for _, junk := range []string{"{", "null", `{"v1": {}}`} {
		for _, prefix := range []string{cluster.ControllersPrefix, cluster.ServicesPrefix, cluster.PodKey("m1", ""), cluster.StatusKey("m1", "")} {
			r.put(prefix+"web", junk)
		}
		state := must(mirror.Current(r.ctx))
		equal(t, podIDs(state), []string{id})
		equal(t, state.Pods[id].Controller, "")
		equal(t, len(state.Controllers)+len(state.Services), 0)
		equal(t, must(r.ListPods(r.ctx, Query{})), []Pod{state.Pods[id]})
		r.is(failure(r.GetPod(r.ctx, "web")), ErrConflict, "cannot read")
	}
	r.put(cluster.ControllersPrefix+"web", good)
	equal(t, must(mirror.Current(r.ctx)).Pods[id].Controller, "web")
	r.is(r.DeleteService(r.ctx, "web"), nil)
	r.is(r.DeletePod(r.ctx, "web", ""), nil)
	equal(t, r.ids("m1"), nil)
}
