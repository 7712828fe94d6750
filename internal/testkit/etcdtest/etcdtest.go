// Package etcdtest runs a real etcd of one member inside a test, on loopback.
package etcdtest

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"podagent/internal/cluster"
	"podagent/internal/testkit"
)

// Server keeps its port and its data from one Start to the next.
type Server struct {
	t      testing.TB
	config *embed.Config
	etcd   *embed.Etcd
}

// Start runs an empty etcd until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	loopback := func() []url.URL {
		return []url.URL{{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", testkit.FreePort(t))}}
	}
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync = t.TempDir(), true
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.TickMs, config.ElectionMs = 10, 100
	config.ListenClientUrls, config.ListenPeerUrls = loopback(), loopback()
	config.AdvertiseClientUrls, config.AdvertisePeerUrls = config.ListenClientUrls, config.ListenPeerUrls
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	s := &Server{t: t, config: config}
	t.Cleanup(s.Stop)
	s.Start()
	return s
}

// Start brings it back after Stop.
func (s *Server) Start() {
	s.t.Helper()
	var err error
	if s.etcd, err = embed.StartEtcd(s.config); err != nil {
		s.t.Fatalf("cannot start etcd: %v", err)
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
	case <-time.After(time.Minute):
		s.t.Fatal("etcd is not ready after a minute")
	}
}

// Stop is an outage. An open watch holds it up for some seconds.
func (s *Server) Stop() {
	if s.etcd != nil {
		s.etcd.Server.HardStop()
		s.etcd.Close()
		s.etcd = nil
	}
}

// URL is for -etcd_servers.
func (s *Server) URL() string { return s.config.ListenClientUrls[0].String() }

// Client returns a new client, which is closed when the test ends.
func (s *Server) Client() *clientv3.Client {
	s.t.Helper()
	client, err := cluster.Connection{Servers: s.URL()}.Dial()
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}
