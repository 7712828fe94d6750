package etcdserver

import (
	"context"
	"time"

	"github.com/golang/glog"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"

	"podagent/internal/common/backoff"
)

// History is dropped when it has grown by historyBytes, and at least every historyAge.
const (
	historyBytes = 64 << 20
	historyAge   = 5 * time.Minute
)

// compact goes by size. etcd's own compactors go by time or look every five
// minutes, in which rewrites of 1 MiB lists can fill its quota of 2 GiB.
// It spares the last interval's revisions, which watchers may still be reading.
func compact(ctx context.Context, server *etcdserver.EtcdServer, interval time.Duration, limit int64) {
	// History left by an earlier run counts as growth.
	var smallest int64
	last := time.Now()
	for {
		revision := server.KV().Rev()
		if !backoff.Sleep(ctx, interval) {
			return
		}
		size := server.Backend().SizeInUse()
		smallest = min(smallest, size)
		if size-smallest < limit && time.Since(last) < historyAge || revision <= server.KV().FirstRev() {
			continue
		}
		if _, err := server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: revision, Physical: true}); err != nil {
			if ctx.Err() == nil {
				glog.Warningf("Cannot compact etcd's history: %v", err)
			}
			continue
		}
		smallest, last = server.Backend().SizeInUse(), time.Now()
	}
}
