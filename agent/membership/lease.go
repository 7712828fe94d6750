package membership

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/time/rate"

	"podagent/agent"
	"podagent/agent/internal/reason"
	"podagent/agent/source/etcd"
	"podagent/internal/cluster"
	"podagent/internal/cluster/etcdwatch"
)

const renewEvery = cluster.LeaseTTL / 4

// lease keeps the machine's sign of life. It is never revoked: the next agent moves the key to its own.
type lease struct {
	link *etcd.Link
	pods *agent.Agent
	id   clientv3.LeaseID
	// held is set while the key is on this lease, as it has been from the revision since.
	held  bool
	since int64

	duplicateWarnings rate.Sometimes
}

func (l *lease) key() string { return cluster.AlivePrefix + l.link.Machine }

func (l *lease) session(ctx context.Context) error {
	reading, cancel := context.WithTimeout(ctx, callLimit)
	found, revision, err := etcdwatch.Read(reading, l.link.Client, etcdwatch.Key(l.key()))
	cancel()
	if err != nil {
		return err
	}
	stored := found[l.key()]
	l.held, l.since = stored != nil && clientv3.LeaseID(stored.Lease) == l.id, revision
	events, stop := etcdwatch.Watch(ctx, l.link.Client, revision, etcdwatch.Key(l.key()))
	defer stop()
	for {
		// Calls go to the members in turn, so one that has gone silent is passed over.
		for range l.link.Client.Endpoints() {
			if err = l.renew(ctx); !errors.Is(err, context.DeadlineExceeded) {
				break
			}
		}
		if err != nil {
			return err
		}
		if !l.awaitRenewal(events) {
			return nil
		}
	}
}

// awaitRenewal returns when it is time to renew, which is at once if the key is gone.
func (l *lease) awaitRenewal(events <-chan []*mvccpb.Event) (watching bool) {
	for due := time.After(renewEvery); ; {
		select {
		case <-due:
			return true
		case batch, open := <-events:
			if !open {
				return false
			}
			switch last := batch[len(batch)-1]; {
			case last.Kv.ModRevision <= l.since:
			case last.Type == mvccpb.DELETE:
				l.held = false
				return true
			case clientv3.LeaseID(last.Kv.Lease) != l.id:
				// Taking it back at the next renewal lets the other agent notice too.
				l.held = false
				l.duplicateWarnings.Do(func() {
					l.pods.Warn(string(reason.DuplicateHostname), fmt.Sprintf("another agent, at %.64q, is also called %s, and both run its pods: give one another -hostname_override", last.Kv.Value, l.link.Machine))
				})
			}
		}
	}
}

func (l *lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), callLimit)
	defer cancel()
	client := l.link.Client
	if l.id != clientv3.NoLease {
		if _, err := client.KeepAliveOnce(ctx, l.id); errors.Is(err, rpctypes.ErrLeaseNotFound) {
			l.id = clientv3.NoLease
		} else if err != nil {
			return err
		}
	}
	if l.id == clientv3.NoLease {
		granted, err := client.Grant(ctx, int64(cluster.LeaseTTL/time.Second))
		if err != nil {
			return err
		}
		l.id, l.held = granted.ID, false
	}
	if l.held {
		return nil
	}
	described := clientv3.Compare(clientv3.CreateRevision(cluster.MachinesPrefix+l.link.Machine), ">", 0)
	reply, err := client.Txn(ctx).If(described).Then(clientv3.OpPut(l.key(), l.link.Address(ctx).String(), clientv3.WithLease(l.id))).Commit()
	if err != nil {
		return err
	} else if !reply.Succeeded {
		return errors.New("the machine's description has yet to be written")
	}
	l.held, l.since = true, reply.Header.Revision
	return nil
}
