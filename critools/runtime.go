// Package critools runs pods through CRI v1, on containerd and the like.
package critools

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
)

// Options configures a Runtime.
type Options struct {
	Endpoint string
	Owner    string
	PodCIDR  netip.Prefix
	Timeout  time.Duration
}

// Runtime is a container.Runtime on CRI.
type Runtime struct {
	options Options
	socket  string
	conn    *grpc.ClientConn
	runtime runtimeapi.RuntimeServiceClient
}

// New does not connect.
func New(options Options) (*Runtime, error) {
	socket := strings.TrimPrefix(options.Endpoint, "unix://")
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	return &Runtime{options: options, socket: socket, conn: conn, runtime: runtimeapi.NewRuntimeServiceClient(conn)}, nil
}

// Close ends the connection.
func (r *Runtime) Close() error { return r.conn.Close() }

// SocketPath is the runtime's socket.
func (r *Runtime) SocketPath() string { return r.socket }

func (r *Runtime) ownContainer(ctx context.Context, id container.ID) (*runtimeapi.ContainerStatus, error) {
	reply, err := r.runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: string(id)})
	return reply.GetStatus(), err
}

func (r *Runtime) ownSandbox(ctx context.Context, id container.ID) (*runtimeapi.PodSandboxStatus, error) {
	reply, err := r.runtime.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: string(id)})
	return reply.GetStatus(), err
}
