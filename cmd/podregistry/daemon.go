package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/golang/glog"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/status"

	"podagent/cmd/podregistry/internal/loops"
	"podagent/cmd/podregistry/internal/rest"
	"podagent/internal/access"
	"podagent/internal/cluster"
	"podagent/internal/cmdline"
	"podagent/internal/etcdserver"
	"podagent/internal/rootdir"
	"podagent/internal/safetext"
	"podagent/registry"
)

func runDaemon(ctx context.Context, s *settings, stdout io.Writer) error {
	root, err := rootdir.LockFor("podregistry", s.api.RootDir)
	if err != nil {
		return err
	}
	defer root.Unlock()
	s.api.RootDir = root.Path
	if s.api.Hostname == "" {
		if s.api.Hostname, err = os.Hostname(); err != nil {
			return fmt.Errorf("cannot learn the host name: %w; give -hostname_override", err)
		}
	}
	// A port that is taken is reported before agents are invited.
	gate, err := access.Listen(s.api)
	if err != nil {
		return err
	}
	defer func() { _ = gate.Close() }()
	glog.Infof("podregistry %s, root directory %s", cmdline.Version(version), safetext.Line(root.Path))
	if s.external.Servers != "" {
		return serve(ctx, s, gate, s.external)
	}

	s.embedded.Dir, s.embedded.Hosts = root.Path, []string{s.api.Hostname}
	etcd, err := etcdserver.Start(ctx, s.embedded)
	if err != nil {
		return err
	}
	defer etcd.Close()
	printJoin(stdout, etcd.PublicURL(), etcd.Connection())
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- serve(ctx, s, gate, etcd.Connection()) }()
	select {
	case err = <-served:
	case err = <-etcd.Failed():
		stop()
		err = cmp.Or(err, <-served)
	}
	return err
}

// serve returns when the last request has ended and the loops have given up the lead, both of which need etcd.
func serve(ctx context.Context, s *settings, gate *access.Gate, connection cluster.Connection) error {
	client, err := connection.Dial()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	store, err := openRegistry(ctx, client)
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(gate.Addr().String())
	name := net.JoinHostPort(s.api.Hostname, port)

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		loops.Run(ctx, loops.Config{Client: client, Registry: store, Name: name, Machines: s.machines, Grace: s.grace})
	})
	glog.Infof("serving on %s", gate.URL())
	return rest.Serve(ctx, gate, rest.Config{
		Registry: store, Name: name,
		Leader: func(ctx context.Context) (string, error) { return loops.Leader(ctx, client) },
	})
}

// openRegistry waits for an etcd that is away, as after a power cut in which this machine came back first.
func openRegistry(ctx context.Context, client *clientv3.Client) (*registry.Registry, error) {
	var logged time.Time
	for {
		err := reach(ctx, client)
		if err == nil {
			var store *registry.Registry
			if store, err = registry.Open(ctx, client); !errors.Is(err, registry.ErrUnavailable) {
				return store, err
			}
		}
		if ctx.Err() == nil && time.Since(logged) >= 10*time.Second {
			logged = time.Now()
			glog.Warningf("Waiting for etcd at %q: %s", client.Endpoints(), safetext.Line(err.Error()))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// reach gives the cause, such as a refused certificate, where the client's own calls would only time out.
func reach(ctx context.Context, client *clientv3.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := etcdserverpb.NewKVClient(client.ActiveConnection()).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(cluster.FormatKey), Serializable: true})
	if err != nil {
		return errors.New(status.Convert(err).Message())
	}
	return nil
}
