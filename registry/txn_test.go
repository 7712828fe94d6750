package registry

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
)

// writers runs write on that many goroutines, which share four Registry values.
func (r rig) writers(count int, write func(r rig, writer int)) {
	copies := []rig{r, r.another(), r.another(), r.another()}
	var group sync.WaitGroup
	for writer := range count {
		group.Go(func() { write(copies[writer%len(copies)], writer) })
	}
	group.Wait()
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	r := newRig(t)
	machines := []string{"m0", "m1"}
	var sameID, samePort atomic.Int32
	r.writers(8, func(r rig, writer int) {
		if failure(r.CreatePod(r.ctx, newPod("same", machines[writer%2]))) == nil {
			sameID.Add(1)
		}
		if failure(r.CreatePod(r.ctx, newPod(fmt.Sprint("port", writer), "m0", 80))) == nil {
			samePort.Add(1)
		}
		must(r.CreateService(r.ctx, newService(fmt.Sprint("s", writer), corev1.ServiceTypeNodePort, 80)))
		for i := range 4 {
			must(r.CreatePod(r.ctx, newPod(fmt.Sprint("p", writer, "-", i), machines[i%2])))
		}
		must(0, r.DeletePod(r.ctx, fmt.Sprint("p", writer, "-0"), ""))
	})
	equal(t, []int32{sameID.Load(), samePort.Load()}, []int32{1, 1})
	r.eachPodOnce(machines, 2+8*3)
	allocated := map[int32]bool{}
	for _, service := range must(r.ListServices(r.ctx, Query{})) {
		allocated[service.PeerPorts[0]], allocated[service.Object.Spec.Ports[0].NodePort] = true, true
	}
	equal(t, len(allocated), 16)
}

func TestLostRepliesAreRecognised(t *testing.T) {
	direct := newRig(t)
	var lost int
	var meanwhile func()
	// Every commit takes effect, and is reported as timed out.
	r := direct.another(grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		err := invoke(ctx, method, request, reply, conn, options...)
		txn, isTxn := request.(*etcdserverpb.TxnRequest)
		if !isTxn || len(txn.Success) == 0 || txn.Success[0].GetRequestRange() != nil {
			return err
		}
		if lost++; meanwhile != nil {
			meanwhile()
		}
		return rpctypes.ErrGRPCTimeoutDueToLeaderFail
	}))
	controller := must(r.CreateController(r.ctx, newController("web")))
	*controller.Spec.Replicas = 5
	replica := must(r.CreateReplica(r.ctx, must(r.UpdateController(r.ctx, controller))))
	r.is(r.Place(r.ctx, []Placement{{replica, "m1"}})[0], nil)
	pod := must(r.CreatePod(r.ctx, newPod("web", "m1"))).Object
	pod.Labels = map[string]string{"a": "b"}
	must(r.UpdatePod(r.ctx, pod))
	service := must(r.CreateService(r.ctx, newService("web", corev1.ServiceTypeNodePort, 80))).Object
	service.Labels = pod.Labels
	must(r.UpdateService(r.ctx, service))
	r.is(r.DeleteService(r.ctx, "web"), nil)
	r.eachPodOnce([]string{"m1"}, 2)

	// What is created in the place of a deleted object is not deleted too.
	meanwhile = func() { must(direct.CreatePod(r.ctx, newPod("web", "m1"))) }
	r.is(r.DeletePod(r.ctx, "web", ""), nil)
	r.eachPodOnce([]string{"m1"}, 2)
	meanwhile = func() { must(direct.CreateController(r.ctx, newController("web"))) }
	r.is(r.DeleteController(r.ctx, "web", false), nil)
	must(r.GetController(r.ctx, "web"))
	equal(t, lost, 11)
}

func TestDeposedLeaderCannotWrite(t *testing.T) {
	r := newRig(t)
	const key = cluster.ElectionPrefix + "/a"
	leader := r.While(key, r.put(key, ""))
	pod := must(leader.CreatePod(r.ctx, newPod("web", "")))
	must(r.client.Delete(r.ctx, key))
	r.is(leader.DeletePod(r.ctx, "web", ""), ErrConflict, "no longer leads")
	r.put(key, "a later term")
	r.is(leader.Place(r.ctx, []Placement{{pod, "m1"}})[0], ErrConflict, "no longer leads")
	equal(t, must(leader.GetPod(r.ctx, "web")), pod)
	r.is(r.DeletePod(r.ctx, "web", ""), nil)
}

func TestFullDatabase(t *testing.T) {
	r := newRig(t)
	must(etcdserverpb.NewMaintenanceClient(r.client.ActiveConnection()).Alarm(r.ctx,
		&etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_NOSPACE}))
	r.is(failure(r.CreatePod(r.ctx, newPod("web", "m1"))), ErrUnavailable, "database is full", "alarm disarm")
	equal(t, must(r.ListPods(r.ctx, Query{})), []Pod{})
}
