package registry

import (
	"context"
	"strconv"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/errclass"
)

// Registry is safe for concurrent use, and any number may share one etcd.
type Registry struct {
	client *clientv3.Client
	fence  *fence
	*shared
}

// shared is what a Registry has in common with those that While makes of it.
type shared struct {
	hosts hosts
	// services is taken to allocate ports.
	services turn
	// reported has the revision at which each unreadable key was last logged.
	reported sync.Map
}

type fence struct {
	key            string
	createRevision int64
}

// Open marks an empty etcd with this release's format, and refuses a newer one.
func Open(ctx context.Context, client *clientv3.Client) (*Registry, error) {
	r := &Registry{client: client, shared: &shared{services: newTurn()}}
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

// kind is a kind of object, as errors name it.
type kind string

const (
	kindPod        kind = "pod"
	kindController kind = "controller"
	kindService    kind = "service"
	kindMachine    kind = "machine"
)

// check refuses an id that cannot be one segment of a key.
func (k kind) check(id string) error {
	if cluster.CheckMachineName(id) != nil {
		return errclass.Errorf(ErrInvalid, "%.64q cannot name a %s: use up to 253 ASCII characters, with no space or slash", id, k)
	}
	return nil
}

func (k kind) notFound(id string) error {
	return errclass.Errorf(ErrNotFound, "there is no %s %q", k, id)
}

func (k kind) exists(id string) error {
	return errclass.Errorf(ErrAlreadyExists, "%s %q already exists: update it, or choose another id", k, id)
}

func (k kind) changed(id string) error {
	return errclass.Errorf(ErrConflict, "%s %q has changed since it was read: get it again", k, id)
}

// turn is a lock that a context can give up on. It only spares this process's
// writers from racing each other: etcd's comparisons keep the data right.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }
