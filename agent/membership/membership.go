// Package membership tells a cluster of this machine: that it is alive, what
// it has, and how the pods of its list stand.
package membership

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"podagent/agent"
	"podagent/agent/internal/reason"
	"podagent/agent/source/etcd"
	"podagent/internal/common/backoff"
)

const (
	// callLimit leaves time to try another member before the lease runs out.
	callLimit                = 2 * time.Second
	firstRetry, slowestRetry = 50 * time.Millisecond, 500 * time.Millisecond
	// warnAfter is how long a failure lasts before it is worth a warning, and warnEvery how often one is repeated.
	warnAfter, warnEvery = 15 * time.Second, 5 * time.Minute
)

// Run works until ctx ends. pods must have link's source.
func Run(ctx context.Context, link *etcd.Link, pods *agent.Agent) {
	registered := make(chan struct{})
	reporter := &reporter{link: link, pods: pods, registered: sync.OnceFunc(func() { close(registered) })}
	var tasks sync.WaitGroup
	tasks.Go(func() { retry(ctx, pods, "cannot report to etcd", reporter.session) })
	// The lease has a loop of its own, which never waits for the agent.
	select {
	case <-registered:
		retry(ctx, pods, "cannot hold the machine's lease in etcd", (&lease{link: link, pods: pods, duplicateWarnings: rate.Sometimes{Interval: warnEvery}}).session)
	case <-ctx.Done():
	}
	tasks.Wait()
}

// retry runs one session after another. A session returns nil if only its watch broke.
func retry(ctx context.Context, pods *agent.Agent, what string, session func(context.Context) error) {
	warnings := rate.Sometimes{Interval: warnEvery}
	failingSince := time.Now()
	for failures := 0; backoff.Sleep(ctx, backoff.Delay(failures, firstRetry, slowestRetry)); failures++ {
		began := time.Now()
		err := session(ctx)
		if time.Since(began) > warnAfter {
			failures = 0
		}
		if err == nil || failures == 0 {
			failingSince = time.Now()
		} else if time.Since(failingSince) > warnAfter && ctx.Err() == nil {
			warnings.Do(func() { pods.Warn(string(reason.ClusterUnreachable), what+": "+err.Error()) })
		}
	}
}
