package registry

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
)

const (
	// callTimeout bounds a call with all its attempts.
	callTimeout = 10 * time.Second
	// requestTimeout leaves time to ask another member when one is silent.
	requestTimeout = 4 * time.Second
	maxPause       = 100 * time.Millisecond
)

var (
	// errRaced and errSilent end an attempt, and ask for another.
	errRaced  = errors.New("other writers keep changing the same keys")
	errSilent = errors.New("etcd does not answer")
)

// keyValue is a key as it was read. The revision of an absent one is zero.
type keyValue struct {
	key               string
	value             []byte
	revision, created int64
}

func (kv keyValue) exists() bool { return kv.revision != 0 }

func keyValueOf(kv *mvccpb.KeyValue) keyValue {
	return keyValue{string(kv.Key), kv.Value, kv.ModRevision, kv.CreateRevision}
}

// txn is one attempt: it reads, and may then commit, if what it read still holds.
type txn struct {
	*Registry
	ctx context.Context
	// maybeCommitted is set if an earlier attempt's commit may have taken effect.
	maybeCommitted bool
	// revision is that of the latest read or commit.
	revision int64
	guards   []clientv3.Cmp
	writes   []clientv3.Op
	locks    []*semaphore.Weighted
}

// do repeats attempt until it neither loses a race nor finds etcd silent.
func (r *Registry) do(ctx context.Context, attempt func(*txn) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	maybeCommitted := false
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, maxPause) {
		t := &txn{Registry: r, ctx: ctx, maybeCommitted: maybeCommitted}
		err := t.run(attempt)
		if !errors.Is(err, errRaced) && !errors.Is(err, errSilent) {
			return err
		}
		if maybeCommitted = t.maybeCommitted; backoff.Sleep(ctx, rand.N(pause)) {
			continue
		}
		advice := "try again"
		if maybeCommitted {
			advice = "the change may yet take effect, so look before you try again"
		}
		// The cause is only worded, so that no caller takes it for a reason to repeat.
		return errclass.Errorf(ErrUnavailable, "%s (%w): %s", err.Error(), ctx.Err(), advice)
	}
}

// transact is do for an attempt with a result, which is zero on failure.
func transact[T any](ctx context.Context, r *Registry, attempt func(*txn) (T, error)) (T, error) {
	var result, none T
	err := r.do(ctx, func(t *txn) (err error) {
		result, err = attempt(t)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

func (t *txn) run(attempt func(*txn) error) error {
	defer func() {
		for _, held := range t.locks {
			held.Release(1)
		}
	}()
	return attempt(t)
}

// take holds a lock until the attempt ends. It only spares this process's
// writers from racing each other: etcd's comparisons keep the data right.
func (t *txn) take(lock *semaphore.Weighted) error {
	if lock.Acquire(t.ctx, 1) != nil {
		return errSilent
	}
	t.locks = append(t.locks, lock)
	return nil
}

func one(key string) clientv3.Op      { return clientv3.OpGet(key) }
func under(prefix string) clientv3.Op { return clientv3.OpGet(prefix, clientv3.WithPrefix()) }

// read returns what the ranges hold at one revision.
func (t *txn) read(ranges ...clientv3.Op) ([]keyValue, error) {
	ctx, cancel := context.WithTimeout(t.ctx, requestTimeout)
	defer cancel()
	reply, err := t.client.Txn(ctx).Then(ranges...).Commit()
	if err != nil {
		return nil, classify(err)
	}
	t.revision = reply.Header.Revision
	var kvs []keyValue
	for _, part := range reply.Responses {
		for _, kv := range part.GetResponseRange().Kvs {
			kvs = append(kvs, keyValueOf(kv))
		}
	}
	return kvs, nil
}

func (t *txn) get(key string) (keyValue, error) {
	kvs, err := t.read(one(key))
	return find(kvs, key), err
}

func find(kvs []keyValue, key string) keyValue {
	for _, kv := range kvs {
		if kv.key == key {
			return kv
		}
	}
	return keyValue{key: key}
}

// unchanged makes the commit depend on the key's being as it was read.
func (t *txn) unchanged(kv keyValue) {
	t.guards = append(t.guards, clientv3.Compare(clientv3.ModRevision(kv.key), "=", kv.revision))
}

func (t *txn) put(key string, value []byte) {
	t.writes = append(t.writes, clientv3.OpPut(key, string(value)))
}

func (t *txn) delete(key string, options ...clientv3.OpOption) {
	t.writes = append(t.writes, clientv3.OpDelete(key, options...))
}

func (t *txn) commit() error {
	var otherwise []clientv3.Op
	if f := t.fence; f != nil {
		t.guards = append(t.guards, clientv3.Compare(clientv3.CreateRevision(f.key), "=", f.createRevision))
		otherwise = append(otherwise, one(f.key))
	}
	ctx, cancel := context.WithTimeout(t.ctx, requestTimeout)
	defer cancel()
	reply, err := t.client.Txn(ctx).If(t.guards...).Then(t.writes...).Else(otherwise...).Commit()
	if err != nil {
		err = classify(err)
		t.maybeCommitted = t.maybeCommitted || errors.Is(err, errSilent)
		return err
	}
	if t.revision = reply.Header.Revision; reply.Succeeded {
		return nil
	}
	if t.fence != nil {
		if kvs := reply.Responses[0].GetResponseRange().Kvs; len(kvs) == 0 || kvs[0].CreateRevision != t.fence.createRevision {
			return errclass.Errorf(ErrConflict, "cannot write: this copy no longer leads")
		}
	}
	return errRaced
}

// classify gives an error of etcd's client one of this package's classes.
func classify(err error) error {
	code := status.Code(err)
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	switch {
	case errors.Is(err, rpctypes.ErrNoSpace):
		return errclass.Errorf(ErrUnavailable, "cannot write: etcd's database is full; run etcdctl compact, defrag and alarm disarm, or raise its --quota-backend-bytes")
	case errors.Is(err, rpctypes.ErrRequestTooLarge), errors.Is(err, rpctypes.ErrTooManyOps),
		code == codes.ResourceExhausted && !errors.Is(err, rpctypes.ErrTooManyRequests):
		return errclass.Errorf(ErrConflict, "cannot write (%w): etcd must allow its default --max-request-bytes and --max-txn-ops", err)
	case code == codes.PermissionDenied, code == codes.Unauthenticated, code == codes.InvalidArgument, code == codes.DataLoss:
		return errclass.Errorf(ErrUnavailable, "etcd refuses the request: %w", err)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return errSilent
	}
	return errclass.Errorf(errSilent, "etcd does not answer: %w", err)
}
