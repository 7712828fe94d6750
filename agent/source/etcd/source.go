// Package etcd is the source that reads a machine's list of pods, and the
// registry's Services, from etcd.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang/glog"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"podagent/agent/source"
	"podagent/internal/cluster"
	"podagent/internal/cluster/etcdwatch"
	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
	"podagent/manifests"
)

const (
	// quietFor is how long etcd may be away unreported, as for an election.
	quietFor = 2 * time.Second
	// Stored pods wait for the first report, so a read is given long only once an outage is known.
	quickRead, slowRead = 2500 * time.Millisecond, 10 * time.Second
	// rewordAfter keeps a cause that names a passing port from filling the log.
	rewordAfter = 5 * time.Minute

	firstRetry, slowestRetry = 50 * time.Millisecond, time.Second
	// pace lets a burst of changes share one read.
	pace = 25 * time.Millisecond
)

// ErrFormat marks the error of a snapshot whose store this release cannot read.
var ErrFormat = errors.New("unknown format")

type etcdSource struct {
	link     *Link
	list     list
	services services
}

// NewSource returns the source of link's machine.
func NewSource(link *Link, options manifests.Options) source.Source {
	options.Cluster = true
	return &etcdSource{link: link, list: list{machine: link.Machine, options: options}, services: services{options: options}}
}

func (s *etcdSource) Kind() source.Kind { return source.KindEtcd }
func (s *etcdSource) Location() string  { return cluster.ListKey(s.link.Machine) }

func (s *etcdSource) servers() string { return strings.Join(s.link.Client.Endpoints(), ",") }

func (s *etcdSource) Run(ctx context.Context, report func(source.Snapshot)) {
	away := outage{since: time.Now()}
	for failures := 0; backoff.Sleep(ctx, backoff.Delay(failures, firstRetry, slowestRetry)); failures++ {
		began := time.Now()
		err := s.follow(ctx, &away, report)
		if time.Since(began) > slowRead {
			failures = 0
		}
		if err != nil && ctx.Err() == nil && away.shouldReport(err) {
			report(source.Snapshot{Err: fmt.Errorf("cannot read etcd at %s: %w; %s", s.servers(), err, advice(err))})
		}
	}
}

// follow reports until a read fails or the watch breaks. Events are only hints: each
// report comes from one read, so that no pod is seen before the Services that preceded it.
func (s *etcdSource) follow(ctx context.Context, away *outage, report func(source.Snapshot)) error {
	ranges := []etcdwatch.Range{etcdwatch.Key(s.Location()), etcdwatch.Prefix(cluster.ServiceTree), etcdwatch.Key(cluster.FormatKey)}
	var events <-chan []*mvccpb.Event
	for {
		reading, cancel := context.WithTimeout(ctx, away.readTimeout())
		found, revision, err := etcdwatch.Read(reading, s.link.Client, ranges...)
		cancel()
		if err != nil {
			return err
		}
		if away.cause != nil {
			glog.Infof("etcd at %s answers again, after %v", s.servers(), time.Since(away.since).Round(time.Second))
		}
		if events == nil {
			var stop func()
			events, stop = etcdwatch.Watch(ctx, s.link.Client, revision, ranges...)
			defer stop()
		}
		report(s.snapshot(ctx, found))
		watching := backoff.Sleep(ctx, pace) && awaitChange(events, revision)
		if *away = (outage{since: time.Now()}); !watching {
			return nil
		}
	}
}

func awaitChange(events <-chan []*mvccpb.Event, after int64) (watching bool) {
	for batch := range events {
		if batch[len(batch)-1].Kv.ModRevision > after {
			return true
		}
	}
	return false
}

func (s *etcdSource) snapshot(ctx context.Context, found map[string]*mvccpb.KeyValue) source.Snapshot {
	format, stored := found[cluster.FormatKey], found[s.Location()]
	if format != nil {
		if err := cluster.CheckFormat(format.Value); err != nil {
			return source.Snapshot{Err: errclass.Errorf(ErrFormat, "%v", err)}
		}
	}
	snapshot := source.Snapshot{Units: s.services.units(found, s.link.Address(ctx))}
	entries := s.Location() + source.EntryMark
	if stored != nil {
		units, incomplete := s.list.units(stored.Value)
		if snapshot.Units = append(snapshot.Units, units...); incomplete != nil {
			snapshot.Gaps = []source.Gap{{Prefix: entries, Err: incomplete}}
		}
		return snapshot
	}
	missing := fmt.Errorf("etcd has no key %s, so it may have been wiped: restore it, or write [] there to remove what it declared", s.Location())
	ofServices := source.Gap{Prefix: cluster.ServicesPrefix, Err: missing}
	if format != nil {
		// A registry is at work. Unless pods show that there was a list, this machine has yet to get one.
		ofServices.While = entries
	}
	snapshot.Gaps = []source.Gap{{Prefix: entries, Err: missing}, ofServices}
	return snapshot
}

// outage decides which failures to report.
type outage struct {
	since, reported time.Time
	cause           error
}

func (o *outage) readTimeout() time.Duration {
	if o.cause == nil {
		return quickRead
	}
	return slowRead
}

func (o *outage) shouldReport(err error) bool {
	switch {
	case time.Since(o.since) < quietFor:
		return false
	// A refused certificate shows now as that, and now as a broken pipe.
	case o.cause == nil, aboutTLS(err) && !aboutTLS(o.cause), time.Since(o.reported) > rewordAfter && err.Error() != o.cause.Error():
		o.cause, o.reported = err, time.Now()
		return true
	}
	return false
}

func aboutTLS(err error) bool { return strings.Contains(err.Error(), "tls: ") }

func advice(err error) string {
	if aboutTLS(err) {
		return "check -etcd_cafile, -etcd_certfile and -etcd_keyfile"
	}
	return "check that it runs and can be reached"
}
