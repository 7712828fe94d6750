//go:build e2e

package registry

import (
	"context"
	"testing"
	"time"
)

// etcd takes 5 s to stop while a watch is open.
func TestMirrorAfterOutage(t *testing.T) {
	r := newRig(t)
	r.Registry = must(Open(r.ctx, r.etcd.Client()))
	mirror := r.Follow(r.ctx)
	before := must(mirror.Current(r.ctx))
	r.etcd.Stop()
	brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	r.is(failure(mirror.Current(brief)), ErrUnavailable)
	r.is(failure(r.CreatePod(brief, newPod("lost", "m1"))), ErrUnavailable)
	r.etcd.Start()
	must(r.CreatePod(r.ctx, newPod("web", "m1")))
	equal(t, podIDs(must(mirror.Next(r.ctx, before.Revision))), []string{"web"})
}
