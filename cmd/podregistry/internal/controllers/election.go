// Package controllers is the work of the leading podregistry: it places pods, keeps
// controllers' replicas and lists Services' endpoints. Each decision is a pure
// function of a view, and a leader carries them out.
package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/golang/glog"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"podagent/internal/cluster"
	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
	"podagent/registry"
)

// DefaultGrace is for a Config with no Grace.
const DefaultGrace = time.Minute

const (
	sessionSeconds = 5
	// callTimeout bounds the election's own calls to etcd.
	callTimeout = 2 * time.Second
)

// Config is what Run needs.
type Config struct {
	Client   *clientv3.Client
	Registry *registry.Registry
	// Name is what Leader says of this copy.
	Name string
	// Machines are those that get new pods. With none, any that is alive does.
	Machines []string
	// Grace is how long a machine may be without a lease before its replicas are replaced.
	Grace time.Duration
}

// pace is the timing of the loops, which tests shorten.
type pace struct {
	// tick is the longest wait between passes, and between probes of etcd.
	tick time.Duration
	// settle is how long agents get to take new leases once etcd answers again.
	settle time.Duration
}

// Run campaigns, and runs the loops while it leads, until ctx ends.
func Run(ctx context.Context, config Config) {
	run(ctx, config, pace{tick: time.Second, settle: cluster.LeaseTTL})
}

func run(ctx context.Context, config Config, pace pace) {
	config.Grace = cmp.Or(config.Grace, DefaultGrace)
	config.Machines = slices.Compact(slices.Sorted(slices.Values(config.Machines)))
	for said := ""; ctx.Err() == nil; backoff.Sleep(ctx, pace.tick) {
		if err := serveTerm(ctx, config, pace); ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			glog.Warningf("%v; campaigning again", err)
		}
	}
}

// serveTerm campaigns once, leads for as long as it may, and says why that ended.
func serveTerm(ctx context.Context, config Config, pace pace) error {
	granting, cancel := context.WithTimeout(ctx, callTimeout)
	lease, err := config.Client.Grant(granting, sessionSeconds)
	cancel()
	if err != nil {
		return fmt.Errorf("cannot get a lease from etcd: %w", err)
	}
	// To revoke the lease is to resign, and the next copy leads at once.
	defer func() {
		revoking, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		_, _ = config.Client.Revoke(revoking, lease.ID) // It runs out anyway.
	}()
	session, err := concurrency.NewSession(config.Client, concurrency.WithLease(lease.ID), concurrency.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("cannot keep a lease in etcd: %w", err)
	}
	defer session.Orphan()

	election := concurrency.NewElection(session, cluster.ElectionPrefix)
	// A cancelled Campaign waits for etcd without a bound, so it is not waited for.
	elected := make(chan error, 1)
	go func() { elected <- election.Campaign(session.Ctx(), config.Name) }()
	select {
	case <-session.Done():
		return errors.New("the lease for the election ran out")
	case err := <-elected:
		if err != nil {
			return fmt.Errorf("cannot campaign: %w", err)
		}
	}
	glog.Infof("leading as %q", config.Name)
	lead(session.Ctx(), config, pace, election.Key(), election.Rev())
	return fmt.Errorf("the term under the lease %x is over", int64(lease.ID))
}

// Leader returns the Name of the copy that leads, which is empty while none does.
func Leader(ctx context.Context, client *clientv3.Client) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	first, err := client.Get(ctx, cluster.ElectionPrefix+"/", clientv3.WithFirstCreate()...)
	if err != nil {
		return "", errclass.Errorf(registry.ErrUnavailable, "cannot ask etcd who leads: %w", err)
	}
	if len(first.Kvs) == 0 {
		return "", nil
	}
	return string(first.Kvs[0].Value), nil
}
