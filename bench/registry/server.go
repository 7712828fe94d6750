package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"

	"podagent/bench/internal/daemon"
	"podagent/internal/cluster"
)

// server is a running podregistry.
type server struct {
	*daemon.Daemon
	etcd cluster.Connection
}

func startServer(ctx context.Context, binary, dir string) (*server, error) {
	ports, err := daemon.FreePorts(2)
	if err != nil {
		return nil, err
	}
	root := filepath.Join(dir, "root")
	running, err := daemon.Start(ctx, filepath.Join(dir, "log"), ports[0], binary,
		"-root_dir="+root, fmt.Sprint("-port=", ports[0]), "-etcd_address=127.0.0.1", fmt.Sprint("-etcd_port=", ports[1]))
	if err != nil {
		return nil, err
	}
	join := func(name string) string { return filepath.Join(root, "join", name) }
	return &server{running, cluster.Connection{
		Servers: fmt.Sprint("https://127.0.0.1:", ports[1]), CAFile: join("ca.crt"), CertFile: join("client.crt"), KeyFile: join("client.key"),
	}}, nil
}

// create names no machine, so the pod goes through the scheduler.
func (s *server) create(ctx context.Context, id string) error {
	pod := fmt.Sprintf(`{"kind": "Pod", "apiVersion": "v1beta1", "id": %q, "labels": {"app": "bench"},
		"desiredState": {"manifest": {"version": "v1beta1", "containers": [{"name": "app", "image": "bench", "memory": 16777216}]}}}`, id)
	return s.API.Call(ctx, http.MethodPost, "/api/v1beta1/pods", json.RawMessage(pod), nil)
}
