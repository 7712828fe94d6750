package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/golang/glog"

	"podagent/cmd/podregistry/internal/controllers"
	"podagent/cmd/podregistry/internal/rest"
	"podagent/internal/cluster"
	"podagent/internal/cluster/etcdserver"
	"podagent/internal/common/safetext"
	"podagent/internal/host/cmdline"
	"podagent/internal/host/rootdir"
	"podagent/internal/httpapi/access"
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
	// With etcd at hand, no request meets a registry that is still being opened.
	opener := &opener{client: client}
	if err := opener.try(ctx); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(gate.Addr().String())
	name := net.JoinHostPort(s.api.Hostname, port)

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	var refusal error
	running.Go(func() {
		store, err := opener.await(ctx)
		if err != nil {
			refusal = err
			stop()
			return
		}
		controllers.Run(ctx, controllers.Config{Client: client, Registry: store, Name: name, Machines: s.machines, Grace: s.grace})
	})
	glog.Infof("serving on %s", gate.URL())
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		glog.Warningf("cannot notify systemd: %s", safetext.Line(err.Error()))
	}
	err = rest.Serve(ctx, gate, rest.Config{
		Open: opener.result, Name: name,
		Leader: func(ctx context.Context) (string, error) { return controllers.Leader(ctx, client) },
	})
	stop()
	running.Wait()
	return cmp.Or(err, refusal)
}
