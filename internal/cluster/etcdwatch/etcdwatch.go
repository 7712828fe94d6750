// Package etcdwatch reads and watches keys beneath etcd's client, which hides
// why a call failed, and resumes a watch unasked: after a restore from a backup
// it would wait for a revision that is far ahead. Here a break ends the watch.
package etcdwatch

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/golang/glog"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// Range is one key, or all that have a prefix.
type Range struct{ key, end []byte }

// Key is the range of one key.
func Key(key string) Range { return Range{key: []byte(key)} }

// Prefix is the range of the keys that begin with prefix.
func Prefix(prefix string) Range {
	return Range{[]byte(prefix), []byte(clientv3.GetPrefixRangeEnd(prefix))}
}

var anySize = grpc.MaxCallRecvMsgSize(math.MaxInt32)

// Read returns the keys in the ranges, all at one revision.
func Read(ctx context.Context, client *clientv3.Client, ranges ...Range) (found map[string]*mvccpb.KeyValue, revision int64, err error) {
	var request pb.TxnRequest
	for _, r := range ranges {
		request.Success = append(request.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: r.key, RangeEnd: r.end}}})
	}
	reply, err := pb.NewKVClient(client.ActiveConnection()).Txn(clientv3.WithRequireLeader(ctx), &request, anySize)
	if err != nil {
		return nil, 0, errors.New(status.Convert(err).Message())
	}
	found = map[string]*mvccpb.KeyValue{}
	for _, part := range reply.Responses {
		for _, pair := range part.GetResponseRange().Kvs {
			found[string(pair.Key)] = pair
		}
	}
	return found, reply.Header.Revision, nil
}

// Watch sends the events after a revision. It closes the channel when ctx ends or
// the watch breaks, as by compaction, a lost connection or a member with no leader.
// The caller then reads again, and so learns whether the cause lasts.
func Watch(ctx context.Context, client *clientv3.Client, after int64, ranges ...Range) (events <-chan []*mvccpb.Event, stop func()) {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	out := make(chan []*mvccpb.Event, 64)
	go func() {
		defer close(out)
		glog.V(2).Infof("a watch of etcd has ended: %q", watch(ctx, client, after, ranges, out))
	}()
	return out, func() {
		cancel()
		for range out {
		}
	}
}

func watch(ctx context.Context, client *clientv3.Client, after int64, ranges []Range, out chan<- []*mvccpb.Event) error {
	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(ctx, anySize)
	if err != nil {
		return err
	}
	for _, r := range ranges {
		create := &pb.WatchCreateRequest{Key: r.key, RangeEnd: r.end, StartRevision: after + 1}
		if err := stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}); err != nil {
			return err
		}
	}
	for {
		switch reply, err := stream.Recv(); {
		case err != nil:
			return err
		case reply.Canceled:
			return fmt.Errorf("etcd gave it up, with history from revision %d: %s", reply.CompactRevision, reply.CancelReason)
		case reply.Created && reply.Header.Revision < after:
			return errors.New("the member is behind the revision that was read")
		case len(reply.Events) > 0:
			out <- reply.Events
		}
	}
}
