// Package server is the agent's HTTP API. routes.go lists what it serves.
package server

import (
	"context"
	"io"

	cadvisor "github.com/google/cadvisor/info/v1"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/usage"
	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/promtext"
	"podagent/internal/httpapi/serving"
	"podagent/manifests"
)

// Agent is what the server asks of the agent.
type Agent interface {
	// Healthy's error is shown to anyone on loopback.
	Healthy() error
	// Pods is sorted, and comes from memory.
	Pods() []*agent.Pod
	// FindPod takes a name in that namespace, else a full name.
	FindPod(namespace, name string) (*agent.Pod, bool)
	// Events has the oldest first.
	Events() []corev1.Event
	Manifests() []agent.Manifest
	Claims() ([]agent.Claim, error)
	Workloads() []agent.Workload
	Services() []agent.Service

	Post(ctx context.Context, post agent.Post) (agent.Outcome, error)
	DeletePod(ctx context.Context, namespace, name string) (agent.Outcome, error)
	RestartPod(ctx context.Context, namespace, name string, pull bool) (agent.Outcome, error)
	DeleteClaim(ctx context.Context, namespace, name string) (agent.Outcome, error)
	// Wait returns nil once all is ready or gone. It returns what is not when a
	// pod has failed for good, or when ctx ends.
	Wait(ctx context.Context, outcome agent.Outcome) []agent.Unsettled
	Caveats(outcome agent.Outcome) []manifests.Problem

	// Logs returns a stream that ends with ctx.
	Logs(ctx context.Context, pod *agent.Pod, name string, previous bool, options container.LogOptions) (io.ReadCloser, error)
	// Exec reports a non-zero exit as a *container.ExitError.
	Exec(ctx context.Context, pod *agent.Pod, name string, command []string, outputLimit int) ([]byte, error)

	MachineInfo() (*cadvisor.MachineInfo, error)
	Stats(ctx context.Context, query agent.StatsQuery) (*cadvisor.ContainerInfo, error)
	Usage(ctx context.Context) (*usage.Snapshot, error)
	WriteMetrics(w *promtext.Writer)
}

// Config holds the server's settings.
type Config struct {
	Address string
	// Port 0 picks a free one.
	Port int
	// RootDir holds the tokens and the self-signed certificate.
	RootDir  string
	Hostname string
	// TLSCertFile and TLSKeyFile replace the self-signed certificate.
	TLSCertFile, TLSKeyFile string
	// RequireToken stops trusting local callers for who they are.
	RequireToken bool
	// DebuggingHandlers turns on every route that writes, runs a command or reads a log.
	DebuggingHandlers bool
	// LogDir is served under /logs/.
	LogDir string
	// RuntimeSocket is the path of the runtime's unix socket, or empty. Users who
	// may write to it are trusted like root.
	RuntimeSocket string
}

// Server holds the API's port.
type Server struct {
	config   Config
	gate     *access.Gate
	timeouts serving.Timeouts
	limits   limits
}

// Listen binds the port, and makes the tokens and the certificate if need be.
// Clients that connect before Serve wait for it.
func Listen(config Config) (*Server, error) {
	gate, err := access.Listen(access.Config{
		Address:       config.Address,
		Port:          config.Port,
		RootDir:       config.RootDir,
		Hostname:      config.Hostname,
		TLSCertFile:   config.TLSCertFile,
		TLSKeyFile:    config.TLSKeyFile,
		RequireToken:  config.RequireToken,
		TrustedSocket: config.RuntimeSocket,
	})
	if err != nil {
		return nil, err
	}
	return &Server{config: config, gate: gate, limits: defaultLimits, timeouts: serving.DefaultTimeouts()}, nil
}

// URL is where a program on this machine calls the API.
func (s *Server) URL() string { return s.gate.URL() }

// Serve answers requests until ctx ends, then frees the port and returns nil.
func (s *Server) Serve(ctx context.Context, backend Agent) error {
	api := newAPI(s, backend)
	return serving.Server{
		Gate: s.gate, Handler: api.router, Connections: api.connections, Timeouts: s.timeouts,
		// The commands of upgraded connections are yet to be killed.
		Drain: api.longRunning.Drain,
	}.Serve(ctx)
}
