// Package etcdserver runs an etcd of one member inside podregistry. Writing to
// it is root on every machine, so etcd opens no socket itself: the one way in is
// a gRPC listener that takes only clients with a certificate of our own CA.
package etcdserver

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"podagent/internal/cluster"
	"podagent/internal/httpapi/access"
)

// Config says where etcd keeps its files and where it listens.
type Config struct {
	// Dir gets etcd/, join/ and the CA. No other process may use it.
	Dir string
	// Port 0 picks a free one.
	Port int
	// Address is all of the machine's when empty.
	Address string
	// Hosts are more names for the server's certificate.
	Hosts []string
}

// Server is a running etcd.
type Server struct {
	dir    string
	bound  netip.AddrPort
	etcd   *embed.Etcd
	grpc   *grpc.Server
	failed chan error
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// Start returns once etcd takes requests. ctx bounds only that wait.
func Start(ctx context.Context, config Config) (*Server, error) {
	listener, err := access.Bind(config.Address, config.Port, "-etcd_address", "-etcd_port")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: config.Dir, bound: access.AddrPort(listener.Addr()), failed: make(chan error, 2)}
	authority, err := setUpCredentials(config.Dir)
	if err == nil {
		s.etcd, err = startMember(ctx, filepath.Join(config.Dir, "etcd"), s.PublicURL())
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.grpc = v3rpc.Server(s.etcd.Server, nil, nil,
		grpc.Creds(newServerTLS(ctx, authority, append([]string{config.Address}, config.Hosts...))),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: embed.DefaultGRPCKeepAliveMinTime}),
		// The watches of a machine that has vanished must not pile up events.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 20 * time.Second}),
	)
	s.tasks.Go(func() { compact(ctx, s.etcd.Server, time.Second, historyBytes) })
	s.tasks.Go(func() {
		if err := s.grpc.Serve(listener); ctx.Err() == nil {
			s.failed <- fmt.Errorf("cannot serve etcd any longer: %w", err)
		}
	})
	s.tasks.Go(func() {
		select {
		case <-ctx.Done():
		case <-s.etcd.Server.StopNotify():
			s.failed <- errors.New("the embedded etcd has stopped: the log above says why")
		}
	})
	return s, nil
}

func startMember(ctx context.Context, dir, clientURL string) (*embed.Etcd, error) {
	advertised, err := url.Parse(clientURL)
	if err != nil {
		return nil, fmt.Errorf("cannot use -etcd_address: %w", err)
	}
	config := embed.NewConfig()
	config.Name, config.Dir = "podregistry", dir
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(newLogger(dir))
	config.ListenClientUrls, config.ListenPeerUrls = nil, nil
	config.AdvertiseClientUrls = []url.URL{*advertised}
	// A member must have a peer URL, and stores it. Nothing can listen on this one.
	config.AdvertisePeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	// With nobody to vote against it, an election only delays the start.
	config.TickMs, config.ElectionMs = 50, 250
	// An entry may hold a list of 1 MiB. By default 5,000 stay in memory, and 10,000 in the log on disk.
	config.SnapshotCount, config.SnapshotCatchUpEntries = 500, 10
	config.BootstrapDefragThresholdMegabytes = 256
	config.WarningApplyDuration, config.WarningUnaryRequestDuration = time.Second, 2*time.Second
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, fmt.Errorf("cannot start etcd from %s: %w", dir, err)
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return etcd, nil
	case <-etcd.Server.StopNotify():
		err = errors.New("it has stopped, and the log above says why")
	case <-ctx.Done():
		err = ctx.Err()
	}
	etcd.Close()
	return nil, fmt.Errorf("cannot start etcd from %s: %w", dir, err)
}

// Connection is how a program on this machine reaches it.
func (s *Server) Connection() cluster.Connection {
	connection := joinFiles(s.dir)
	connection.Servers = s.url(func() netip.Addr { return loopback })
	return connection
}

// PublicURL is where other machines are most likely to reach it.
func (s *Server) PublicURL() string { return s.url(machineAddress) }

// url asks for an address if etcd listens on all.
func (s *Server) url(choose func() netip.Addr) string {
	address := s.bound.Addr().WithZone("")
	if address.IsUnspecified() {
		address = choose()
	}
	return "https://" + netip.AddrPortFrom(address, s.bound.Port()).String()
}

// Failed gives the reason if etcd stops serving before Close.
func (s *Server) Failed() <-chan error { return s.failed }

// Close hangs up on the clients, whose watches would never end by themselves.
func (s *Server) Close() {
	s.cancel()
	s.grpc.Stop()
	s.tasks.Wait()
	s.etcd.Close()
}
