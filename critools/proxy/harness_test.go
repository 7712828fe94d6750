package proxy

import (
	"context"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a client, a proxy and a fake runtime.
type rig struct {
	*Proxy
	options Options
	conn    *grpc.ClientConn
	client  runtimeapi.RuntimeServiceClient
	runtime *grpc.Server
	// forwarded counts the calls that reached the runtime.
	forwarded atomic.Int64

	logMu sync.Mutex
	lines []string
}

// echo answers with the request's bytes.
func echo(stream grpc.ServerStream) error {
	var message opaque
	if err := stream.RecvMsg(&message); err != nil {
		return err
	}
	return stream.SendMsg(&message)
}

// socketDir is shorter than t.TempDir, which holds the test's name.
func socketDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "cri")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func newRig(t *testing.T, rules string, answer func(grpc.ServerStream) error) *rig {
	t.Helper()
	dir, r := socketDir(t), &rig{}
	r.options = Options{Listen: "unix://" + dir + "/proxy.sock", Upstream: dir + "/runtime.sock", Log: func(line string) {
		r.logMu.Lock()
		defer r.logMu.Unlock()
		r.lines = append(r.lines, strings.ReplaceAll(line, dir+"/", ""))
	}}
	if rules != "" {
		r.options.RulesFile = filepath.Join(dir, "rules.yaml")
		must(t, os.WriteFile(r.options.RulesFile, []byte(rules), 0o600))
	}
	r.startRuntime(t, answer)
	var err error
	r.Proxy, err = Start(r.options)
	must(t, err)
	t.Cleanup(func() { r.Close() })
	r.conn, err = grpc.NewClient(r.options.Listen, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	must(t, err)
	t.Cleanup(func() { r.conn.Close() })
	r.client = runtimeapi.NewRuntimeServiceClient(r.conn)
	return r
}

func (r *rig) startRuntime(t *testing.T, answer func(grpc.ServerStream) error) {
	t.Helper()
	listener, err := net.Listen("unix", r.options.Upstream)
	must(t, err)
	server := grpc.NewServer(grpc.MaxRecvMsgSize(math.MaxInt32), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		r.forwarded.Add(1)
		return answer(stream)
	}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	r.runtime = server
}

func (r *rig) logged() []string {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return slices.Clone(r.lines)
}

func (r *rig) version(ctx context.Context, options ...grpc.CallOption) error {
	_, err := r.client.Version(ctx, &runtimeapi.VersionRequest{}, options...)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want code %v", err, want)
	}
}
