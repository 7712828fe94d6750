//go:build e2e

package controllers

import (
	"context"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"podagent/internal/cluster"
	"podagent/internal/testkit"
)

func TestAnOutageOfEtcdMovesNothing(t *testing.T) {
	const grace = 100 * time.Millisecond
	r := newRig(t, "a", "b", "c")
	r.start("one", grace, cluster.LeaseTTL)
	r.createWeb(3, plainSpec)
	r.awaitLayout("a b c")
	// A move shows that the leader is past its own settling.
	r.leave("c")
	r.awaitLayout("a a b c")
	r.reportReady()
	r.awaitLayout("a a b")
	r.join("c")
	r.awaitEndpoints("10.0.0.1:32767", "10.0.0.1:32767", "10.0.0.2:32767")
	before := r.written()

	// The outage lasts until a client gives up on a lease, as the agents' would.
	session, err := concurrency.NewSession(r.client, concurrency.WithTTL(sessionSeconds-1), concurrency.WithContext(t.Context()))
	r.must(err)
	r.etcd.Stop()
	<-session.Done()
	r.etcd.Start()
	testkit.Eventually(t, "etcd", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.client.Get(ctx, cluster.FormatKey, clientv3.WithCountOnly())
		return err == nil
	})

	// One machine is late, for several times the grace period.
	r.leave("b")
	r.awaitPass()
	for seen := time.Now(); time.Since(seen) < 3*grace; {
		r.awaitPass()
	}
	r.join("b")
	r.awaitPass()
	if after := r.written(); !slices.Equal(after, before) {
		t.Errorf("%v became %v", before, after)
	}
}
