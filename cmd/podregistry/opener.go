package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/golang/glog"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/status"

	"podagent/internal/cluster"
	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
	"podagent/internal/common/safetext"
	"podagent/registry"
)

const (
	reachLimit = 5 * time.Second
	retryEvery = 250 * time.Millisecond
	warnEvery  = 10 * time.Second
)

// opener opens the registry in an etcd that may be away, as after a power cut in which this machine came back first.
type opener struct {
	client *clientv3.Client
	warned time.Time

	mu    sync.Mutex
	store *registry.Registry
	away  error
}

// result returns the registry, or an ErrUnavailable with the cause of the latest attempt's failure.
func (o *opener) result() (*registry.Registry, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.store, o.away
}

// try makes one attempt. It returns only an error that waiting will not cure.
func (o *opener) try(ctx context.Context) error {
	var store *registry.Registry
	err := reach(ctx, o.client)
	if err == nil {
		if store, err = registry.Open(ctx, o.client); err != nil && !errors.Is(err, registry.ErrUnavailable) {
			return err
		}
	}
	if err != nil {
		if ctx.Err() == nil && time.Since(o.warned) >= warnEvery {
			o.warned = time.Now()
			glog.Warningf("Waiting for etcd at %s: %s", strings.Join(o.client.Endpoints(), ","), safetext.Line(err.Error()))
		}
		err = errclass.Errorf(registry.ErrUnavailable, "etcd has not answered since podregistry started: %v", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.store, o.away = store, err
	return nil
}

// await follows a first try with as many as it takes.
func (o *opener) await(ctx context.Context) (*registry.Registry, error) {
	for {
		if store, _ := o.result(); store != nil {
			return store, nil
		}
		if !backoff.Sleep(ctx, retryEvery) {
			return nil, ctx.Err()
		}
		if err := o.try(ctx); err != nil {
			return nil, err
		}
	}
}

// reach gives the cause, such as a refused certificate, where the client's own calls would only time out.
func reach(ctx context.Context, client *clientv3.Client) error {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	_, err := etcdserverpb.NewKVClient(client.ActiveConnection()).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(cluster.FormatKey), Serializable: true})
	if err != nil {
		return errors.New(status.Convert(err).Message())
	}
	return nil
}
