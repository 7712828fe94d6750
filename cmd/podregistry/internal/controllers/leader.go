package controllers

import (
	"context"
	"sync"
	"time"

	"github.com/golang/glog"
	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/common/backoff"
	"podagent/registry"
)

// leader is what one term remembers between passes. The next term starts with none of it.
type leader struct {
	config Config
	pace   pace
	writer *writer

	contact    contact
	silences   silences
	refused    refusals
	lost       map[string]bool
	mostSilent bool
}

// lead returns when ctx ends, or the election's key is gone.
func lead(ctx context.Context, config Config, pace pace, key string, revision int64) {
	var probing sync.WaitGroup
	defer probing.Wait()
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	l := &leader{config: config, pace: pace, writer: newWriter(config.Registry.While(key, revision)), refused: refusals{}}
	probing.Go(func() {
		defer resign()
		l.probe(ctx, key)
	})
	mirror := config.Registry.Follow(ctx)
	for ctx.Err() == nil {
		l.pass(ctx, mirror)
	}
}

// probe keeps track of contact, however long a pass takes, for as long as the key lasts.
func (l *leader) probe(ctx context.Context, key string) {
	for ; ctx.Err() == nil; backoff.Sleep(ctx, l.pace.tick) {
		asking, cancel := context.WithTimeout(ctx, callTimeout)
		found, err := l.config.Client.Get(asking, key, clientv3.WithCountOnly())
		cancel()
		switch {
		case err != nil:
			l.contact.lose()
		case found.Count == 0:
			return
		default:
			l.contact.confirm(time.Now())
		}
	}
}

// pass decides once, writes, and waits for a reason to decide again.
func (l *leader) pass(ctx context.Context, mirror *registry.Mirror) {
	// This shows that etcd has a quorum, and includes the writes of the pass before.
	state, err := mirror.Current(ctx)
	if err != nil {
		l.contact.lose()
		backoff.Sleep(ctx, l.pace.tick)
		return
	}
	start := time.Now()
	decided := decide(l.observe(state, start))
	deciding := time.Since(start)

	timeout := l.pace.tick
	if failed := l.writer.apply(ctx, decided); failed {
		timeout = min(timeout, firstRetry)
	}
	// Changes pile up meanwhile, and deciding takes half a core at most.
	backoff.Sleep(ctx, deciding)
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, _ = mirror.Next(waiting, state.Revision) // Time alone is a reason too.
}

func (l *leader) observe(state registry.State, now time.Time) view {
	contact := l.contact.confirm(now)
	l.refused.update(l.writer.takeRefused(), state.Pods, now)
	v := view{State: state, listed: l.config.Machines, settling: contact < l.pace.settle, refused: l.refused}
	lost, mostSilent := lostMachines(state.Pods, l.silences.measure(state.Machines, now, contact), l.config.Grace)
	if v.settling {
		return v
	}
	if mostSilent && !l.mostSilent {
		glog.Warning("more than half of the machines with pods are silent, so no pod is moved: check the network, or delete the machines that are gone for good")
	}
	for name := range lost {
		if !l.lost[name] {
			glog.Warningf("the machine %q has been silent for %v: its replicas no longer count", name, l.config.Grace)
		}
	}
	v.lost, l.lost, l.mostSilent = lost, lost, mostSilent
	return v
}

// decisions is all that one pass is to write.
type decisions struct {
	placements   []registry.Placement
	explanations []explanation
	adjustments  []adjustment
	orphans      []registry.Pod
	endpoints    []registry.Endpoints
}

func decide(v view) (d decisions) {
	d.adjustments, d.orphans = replicate(v)
	d.placements, d.explanations = schedule(v, d.adjustments)
	d.endpoints = changedEndpoints(v)
	return d
}
