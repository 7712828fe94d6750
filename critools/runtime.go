// Package critools is the container.Runtime for CRI v1: containerd and the like.
//
// requests.go and responses.go translate, with no I/O. internal/grpcconn carries one
// call and classifies its failure. The other files build the methods from those.
package critools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/grpcconn"
	"podagent/internal/common/backoff"
	"podagent/internal/common/bounded"
	"podagent/internal/runtimes/memorylow"
	"podagent/internal/runtimes/oomkill"
	"podagent/internal/runtimes/outcome"
)

const (
	defaultQueryTimeout  = 30 * time.Second
	defaultChangeTimeout = 2 * time.Minute
	// longestTidying is how long a call may outlast its context to leave nothing behind.
	longestTidying = 5 * time.Second
)

// Options configures a Runtime.
type Options struct {
	// Endpoint is unix:///path, or the path alone.
	Endpoint string
	// Owner tells this agent's containers from all others: its root directory.
	// The logs are kept under it.
	Owner string
	// PodCIDR, if valid, is passed to the runtime for its network.
	PodCIDR netip.Prefix
	// Timeout, unless zero, replaces the times allowed for a query and for a change.
	Timeout time.Duration
	// PullStallTimeout is how long a pull may go without progress; zero is twice the time for a change.
	PullStallTimeout time.Duration
}

// Runtime runs one agent's pods through CRI.
type Runtime struct {
	options Options
	socket  string
	conn    *grpcconn.Conn
	runtime runtimeapi.RuntimeServiceClient
	images  runtimeapi.ImageServiceClient

	queryTimeout, changeTimeout, tidyTimeout time.Duration
	// cgroupRoot is where the host's cgroups are mounted.
	cgroupRoot string

	// unconfirmed has the tickets of creates that failed and may yet be carried out.
	unconfirmed bounded.Map[intent, ticket]
	// stalls counts how often in a row the pull of each image was given up.
	stalls      bounded.Map[string, int]
	commands    commands
	subscribers subscribers
	// processless has the running sandboxes that are only namespaces, with nothing to watch.
	processless bounded.Map[container.ID, struct{}]
	// toldAt is the connection's epoch in which the runtime was given PodCIDR.
	toldAt atomic.Uint64

	oomKills  oomkill.Detector
	memoryLow memorylow.Keeper

	// sweepDue is set when logs may have been left behind.
	sweepDue       atomic.Bool
	stopLogManager func()
	logManager     sync.WaitGroup

	warnOfPolling, warnOfSubnet sync.Once
	warnOfFileLimit             sync.Once
}

var _ container.Runtime = (*Runtime)(nil)

// New checks the options. It does not contact the runtime, which may be down.
func New(options Options) (*Runtime, error) {
	if !filepath.IsAbs(options.Owner) {
		return nil, errors.New("cannot use CRI without the absolute path of a directory for the logs")
	}
	socket := strings.TrimPrefix(options.Endpoint, "unix://")
	if !filepath.IsAbs(socket) {
		return nil, fmt.Errorf("cannot use the runtime endpoint %q: name a socket by its absolute path, such as unix:///run/containerd/containerd.sock", options.Endpoint)
	}
	r := &Runtime{
		options:       options,
		socket:        socket,
		queryTimeout:  cmp.Or(options.Timeout, defaultQueryTimeout),
		changeTimeout: cmp.Or(options.Timeout, defaultChangeTimeout),
		cgroupRoot:    "/sys/fs/cgroup",
	}
	r.tidyTimeout = min(longestTidying, r.queryTimeout)
	var err error
	if r.conn, err = grpcconn.New(socket, r.queryTimeout); err != nil {
		return nil, fmt.Errorf("cannot use the runtime endpoint %q: %w", options.Endpoint, err)
	}
	r.runtime, r.images = runtimeapi.NewRuntimeServiceClient(r.conn), runtimeapi.NewImageServiceClient(r.conn)
	ctx, cancel := context.WithCancel(context.Background())
	r.stopLogManager = cancel
	r.logManager.Go(func() { r.manageLogs(ctx) })
	return r, nil
}

// Close ends the connection and the rotation of logs. It stops no container.
func (r *Runtime) Close() error {
	r.stopLogManager()
	r.logManager.Wait()
	r.memoryLow.Wait()
	return r.conn.Close()
}

// SocketPath is the runtime's socket.
func (r *Runtime) SocketPath() string { return r.socket }

// Version implements container.Runtime.
func (r *Runtime) Version(ctx context.Context) (container.Version, error) {
	reply, err := r.runtime.Version(ctx, &runtimeapi.VersionRequest{})
	return container.Version{Name: reply.GetRuntimeName(), Version: reply.GetRuntimeVersion(), APIVersion: reply.GetRuntimeApiVersion()},
		outcome.Failed(err, "get the runtime's version")
}

// change marks a call that changes something, which gets longer than a query.
func (r *Runtime) change() grpc.CallOption { return grpcconn.Within(r.changeTimeout) }

// outlasting returns a context that ends a little after ctx. A runtime that
// loses its caller half-way through a start undoes it badly, or calls it failed.
func (r *Runtime) outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	return backoff.Outlast(ctx, r.tidyTimeout)
}
