package registry

import (
	"context"
	"strconv"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"

	"podagent/internal/cluster"
)

// Registry is safe for concurrent use, and any number may share one etcd.
type Registry struct {
	client *clientv3.Client
	fence  *fence
	*shared
}

// shared is what a Registry has in common with those that While makes of it.
type shared struct {
	// hosts has a *host for each machine that this process wrote to.
	hosts sync.Map
	// services is taken to allocate ports.
	services *semaphore.Weighted
	// reported has the revision at which each unreadable key was last logged.
	reported sync.Map
}

type fence struct {
	key            string
	createRevision int64
}

// Open marks an empty etcd with this release's format, and refuses a newer one.
func Open(ctx context.Context, client *clientv3.Client) (*Registry, error) {
	r := &Registry{client: client, shared: &shared{services: semaphore.NewWeighted(1)}}
	err := r.do(ctx, func(t *txn) error {
		format, err := t.get(cluster.FormatKey)
		if err != nil {
			return err
		}
		if format.exists() {
			return cluster.CheckFormat(format.value)
		}
		t.unchanged(format)
		t.put(cluster.FormatKey, []byte(strconv.Itoa(cluster.FormatVersion)))
		return t.commit()
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// While returns the same registry, whose writes fail with ErrConflict once the
// key is gone. It keeps a deposed leader from acting.
func (r *Registry) While(key string, createRevision int64) *Registry {
	return &Registry{client: r.client, fence: &fence{key, createRevision}, shared: r.shared}
}
