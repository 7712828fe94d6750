//go:build e2e

package etcdserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"podagent/internal/cluster"
	"podagent/internal/testkit"
)

func TestMain(m *testing.M) {
	_ = flag.Set("logtostderr", "true")
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func start(t *testing.T, dir string) (server *Server, stop func()) {
	t.Helper()
	server, err := Start(bounded(t), Config{Dir: dir, Address: "127.0.0.1", Port: testkit.FreePort(t), Hosts: []string{"Registry.Example"}})
	must(t, err)
	stop = sync.OnceFunc(server.Close)
	t.Cleanup(stop)
	return server, stop
}

func dial(t *testing.T, connection cluster.Connection) *clientv3.Client {
	t.Helper()
	client, err := connection.Dial()
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestOnlyTheJoinFilesGetIn(t *testing.T) {
	t.Parallel()
	server, _ := start(t, t.TempDir())
	own, foreignDir := server.Connection(), t.TempDir()
	_, err := setUpCredentials(foreignDir)
	must(t, err)
	foreign, plain := joinFiles(foreignDir), "http://"+server.bound.String()
	for name, test := range map[string]struct {
		connection cluster.Connection
		want       codes.Code
	}{
		"join files":          {own, codes.OK},
		"no certificate":      {cluster.Connection{Servers: own.Servers, CAFile: own.CAFile}, codes.Unavailable},
		"foreign certificate": {cluster.Connection{Servers: own.Servers, CAFile: own.CAFile, CertFile: foreign.CertFile, KeyFile: foreign.KeyFile}, codes.Unavailable},
		"plain gRPC":          {cluster.Connection{Servers: plain}, codes.Unavailable},
	} {
		// The client's own calls would retry until their deadline.
		_, err := etcdserverpb.NewKVClient(dial(t, test.connection).ActiveConnection()).Put(bounded(t), &etcdserverpb.PutRequest{Key: []byte(name)})
		if status.Code(err) != test.want {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
	stored, err := dial(t, own).Get(bounded(t), "", clientv3.WithPrefix())
	if err != nil || stored.Count != 1 {
		t.Errorf("stored %v, %v", stored, err)
	}
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for _, path := range []string{"/metrics", "/health", "/v3/kv/range"} {
		if reply, err := web.Get(plain + path); err == nil {
			t.Errorf("%s answers %s", path, reply.Status)
		}
	}
	if n := len(server.etcd.Peers) + len(server.etcd.Clients); n > 0 {
		t.Errorf("etcd has %d listeners of its own", n)
	}
}

// A Go client holds back a certificate whose issuer the server did not ask for. This one sends it.
func TestForeignCertificateIsRefusedWhenSent(t *testing.T) {
	t.Parallel()
	dir, foreignDir := t.TempDir(), t.TempDir()
	server, _ := start(t, dir)
	_, err := setUpCredentials(foreignDir)
	must(t, err)
	authority, err := os.ReadFile(joinFiles(dir).CAFile)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	pair, err := tls.LoadX509KeyPair(joinFiles(foreignDir).CertFile, joinFiles(foreignDir).KeyFile)
	must(t, err)
	conn, err := tls.Dial("tcp", server.bound.String(), &tls.Config{
		RootCAs: roots, ServerName: "registry.example", NextProtos: []string{"h2"},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
	})
	must(t, err)
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "unknown certificate authority") {
		t.Errorf("got %v", err)
	}
}

func TestRestartOnAnotherPortKeepsDataAndCredentials(t *testing.T) {
	t.Parallel()
	dir, copied := t.TempDir(), t.TempDir()
	first, stop := start(t, dir)
	must(t, os.CopyFS(filepath.Join(copied, "join"), os.DirFS(filepath.Join(dir, "join"))))
	client := dial(t, first.Connection())
	_, err := client.Put(bounded(t), "key", "value")
	must(t, err)
	// Neither an open watch nor a caller that says nothing keeps Close waiting.
	silent, err := net.Dial("tcp", first.bound.String())
	must(t, err)
	defer silent.Close()
	if reply := <-client.Watch(t.Context(), "key", clientv3.WithCreatedNotify()); !reply.Created {
		t.Fatalf("watch: %v", reply.Err())
	}
	stop()
	select {
	case err := <-first.Failed():
		t.Errorf("Close counts as a failure: %v", err)
	default:
	}

	second, _ := start(t, dir)
	agent := joinFiles(copied)
	agent.Servers = second.PublicURL()
	stored, err := dial(t, agent).Get(bounded(t), "key")
	if err != nil || stored.Count != 1 || string(stored.Kvs[0].Value) != "value" {
		t.Errorf("got %v, %v", stored, err)
	}
	for name, want := range map[string]os.FileMode{"etcd": 0o700, "join": 0o700, authorityFile: 0o600, "join/client.key": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if files, _ := filepath.Glob(filepath.Join(dir, "join", "*")); !slices.Equal(files, []string{joinFiles(dir).CAFile, joinFiles(dir).CertFile, joinFiles(dir).KeyFile}) {
		t.Errorf("join/ holds %v", files)
	}
}

func TestTakenPortIsAnError(t *testing.T) {
	t.Parallel()
	server, _ := start(t, t.TempDir())
	_, err := Start(bounded(t), Config{Dir: t.TempDir(), Address: "127.0.0.1", Port: int(server.bound.Port())})
	if err == nil || !strings.Contains(err.Error(), "the port is taken") || !strings.Contains(err.Error(), "-etcd_port") {
		t.Errorf("taken port: %v", err)
	}
}

func TestDamagedDataEndsTheProgram(t *testing.T) {
	const variable = "ETCDSERVER_TEST_DAMAGED_DIR"
	if dir := os.Getenv(variable); dir != "" {
		start(t, dir)
		return
	}
	t.Parallel()
	dir := t.TempDir()
	_, stop := start(t, dir)
	stop()
	must(t, os.WriteFile(filepath.Join(dir, "etcd/member/snap/db"), []byte(strings.Repeat("x", 1<<16)), 0o600))
	child := exec.CommandContext(bounded(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	output, _ := child.CombinedOutput()
	if child.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "cannot go on: failed to open database") {
		t.Errorf("%v: %s", child.ProcessState, output)
	}
}

func TestStopOfEtcdIsReported(t *testing.T) {
	t.Parallel()
	server, _ := start(t, t.TempDir())
	server.etcd.Server.HardStop()
	select {
	case err := <-server.Failed():
		if !strings.Contains(err.Error(), "has stopped") {
			t.Error(err)
		}
	case <-bounded(t).Done():
		t.Error("no failure was reported")
	}
}

func TestHistoryIsDroppedBySize(t *testing.T) {
	t.Parallel()
	server, _ := start(t, t.TempDir())
	client := dial(t, server.Connection())
	ctx, cancel := context.WithCancel(bounded(t))
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { compact(ctx, server.etcd.Server, 10*time.Millisecond, 1<<20) })
	// Twice, since a compaction must not put off the next.
	for round := range 2 {
		first, err := client.Put(ctx, "list", fmt.Sprint(round))
		must(t, err)
		testkit.Eventually(t, "the revision to be compacted", func() bool {
			_, err := client.Put(ctx, "list", strings.Repeat("x", 512<<10))
			must(t, err)
			_, err = client.Get(ctx, "list", clientv3.WithRev(first.Header.Revision))
			return errors.Is(err, rpctypes.ErrCompacted)
		})
	}
}
