// Package membership tells a cluster of this machine: that it is alive, what
// it has, and how the pods of its list stand.
package membership

import (
	"context"
	"sync"
	"time"

	"podagent/agent"
	"podagent/agent/source/etcd"
	"podagent/internal/backoff"
)

const (
	// callLimit leaves time to try another member before the lease runs out.
	callLimit                = 2 * time.Second
	firstRetry, slowestRetry = 50 * time.Millisecond, 500 * time.Millisecond
	// complainAfter is how long a failure lasts before it is worth a warning, and complainEvery how often one is repeated.
	complainAfter, complainEvery = 15 * time.Second, 5 * time.Minute
)

// Run works until ctx ends. pods must have link's source.
func Run(ctx context.Context, link *etcd.Link, pods *agent.Agent) {
	introduced := make(chan struct{})
	reporter := &reporter{link: link, pods: pods, introduced: sync.OnceFunc(func() { close(introduced) })}
	var tasks sync.WaitGroup
	tasks.Go(func() { persist(ctx, pods, "cannot report to etcd", reporter.session) })
	// The lease has a loop of its own, which never waits for the agent.
	select {
	case <-introduced:
		persist(ctx, pods, "cannot hold the machine's lease in etcd", (&lease{link: link, pods: pods}).session)
	case <-ctx.Done():
	}
	tasks.Wait()
}

// persist runs one session after another. A session returns nil if only its watch broke.
func persist(ctx context.Context, pods *agent.Agent, what string, session func(context.Context) error) {
	var warnings throttle
	failingSince := time.Now()
	for failures := 0; backoff.Sleep(ctx, backoff.Delay(failures, firstRetry, slowestRetry)); failures++ {
		began := time.Now()
		err := session(ctx)
		if time.Since(began) > complainAfter {
			failures = 0
		}
		if err == nil || failures == 0 {
			failingSince = time.Now()
		} else if time.Since(failingSince) > complainAfter && ctx.Err() == nil && warnings.allows() {
			pods.Warn("ClusterUnreachable", what+": "+err.Error())
		}
	}
}

// throttle spaces the repeats of a warning.
type throttle struct{ last time.Time }

func (t *throttle) allows() bool {
	if !t.last.IsZero() && time.Since(t.last) < complainEvery {
		return false
	}
	t.last = time.Now()
	return true
}
