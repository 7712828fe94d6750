package controllers

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/testkit"
)

func TestReplicasFollowTheMachines(t *testing.T) {
	r := newRig(t, "a", "b", "c")
	r.start("one", 100*time.Millisecond, 0)
	r.createWeb(3, plainSpec)
	r.awaitLayout("a b c")
	r.reportReady()
	r.awaitEndpoints("10.0.0.1:32767", "10.0.0.2:32767", "10.0.0.3:32767")

	r.leave("c")
	r.awaitLayout("a a b c")
	r.reportReady()
	r.awaitLayout("a a b")
	r.awaitEndpoints("10.0.0.1:32767", "10.0.0.1:32767", "10.0.0.2:32767")

	r.must(r.registry.DeleteController(t.Context(), "web", false))
	r.awaitLayout("")
	r.awaitEndpoints()
}

func TestAPodThatFitsNowhereElseOutlastsItsMachinesSilence(t *testing.T) {
	r := newRig(t, "a", "b")
	r.start("one", 100*time.Millisecond, 0)
	r.createWeb(2, portSpec)
	r.awaitLayout("a b")
	r.awaitEndpoints()
	before := r.written()

	r.leave("b")
	r.awaitLayout("- a b")
	r.join("b")
	r.awaitLayout("a b")
	if after := r.written(); !slices.Equal(after, before) {
		t.Errorf("%v became %v", before, after)
	}
}

func TestAPortTakenByHandSendsAPodElsewhere(t *testing.T) {
	r := newRig(t, "a", "b")
	r.put(cluster.ListKey("a"), json.RawMessage(
		`[{"version": "v1beta1", "id": "by-hand", "containers": [{"name": "main", "image": "web", "ports": [{"containerPort": 80, "hostPort": 8080}]}]}]`))
	r.start("one", time.Hour, 0)
	r.createPod("first", portSpec)
	r.awaitLayout("b")
	r.createPod("second", portSpec)
	r.awaitLayout("- b")
	second, err := r.registry.GetPod(t.Context(), "second")
	r.must(err)
	if want := "0 of 2 machines fit: 1 has host port 8080/TCP in use, 1 refused it (a: "; !strings.HasPrefix(second.Unplaced, want) {
		t.Errorf("the reason is %q, want it to begin with %q", second.Unplaced, want)
	}
}

func TestAnotherCopyTakesOver(t *testing.T) {
	r := newRig(t, "a", "b")
	r.awaitLeader("")
	r.start("one", time.Hour, 0)
	r.awaitLeader("one")
	stopTwo := r.start("two", time.Hour, 0)
	var candidates *clientv3.GetResponse
	testkit.Eventually(t, "two candidates", func() bool {
		var err error
		candidates, err = r.client.Get(t.Context(), cluster.ElectionPrefix, clientv3.WithFirstCreate()...)
		return err == nil && candidates.Count == 2
	})
	r.createWeb(100, plainSpec)
	// The first loses its lease in the middle of its work.
	testkit.Eventually(t, "a replica", func() bool { return len(r.pods()) > 0 })
	_, err := r.client.Revoke(t.Context(), clientv3.LeaseID(candidates.Kvs[0].Lease))
	r.must(err)
	r.awaitLeader("two")
	r.awaitLayout(strings.TrimSpace(strings.Repeat("a ", 50) + strings.Repeat("b ", 50)))

	stopTwo()
	if name, err := Leader(t.Context(), r.client); err != nil || name == "two" {
		t.Errorf("after a clean exit the leader is %q, with the error %v", name, err)
	}
	r.awaitLeader("one")
	r.awaitPass()
}
