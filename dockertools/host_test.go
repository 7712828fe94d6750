package dockertools

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"podagent/agent/container"
)

func TestSocketWithoutPermission(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if err := os.Chmod(socket, 0); err != nil {
		t.Fatal(err)
	}
	docker, err := New(Options{Owner: testOwner, Endpoint: socket})
	if err != nil {
		t.Fatal(err)
	}
	// Root ignores the mode, so dial as nobody, on a thread that ends with the dial.
	docker.engine.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		runtime.LockOSThread()
		_ = unix.Setfsuid(65534)
		return docker.engine.endpoint.dial(ctx, network, address)
	}
	_, err = docker.Version(t.Context())
	if !errors.Is(err, container.ErrPermission) || !errors.Is(err, container.ErrUnavailable) || !strings.Contains(err.Error(), "group") {
		t.Errorf("got %v", err)
	}
}

func TestEngineOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.47")
		fmt.Fprint(w, `{"Version":"27.5.1"}`)
	}))
	defer server.Close()
	trust := server.Client().Transport.(*http.Transport).TLSClientConfig
	docker := &Runtime{engine: newEngine(endpoint{network: "tcp", address: server.Listener.Addr().String(), tls: trust}, time.Minute)}
	defer docker.Close()
	if version, err := docker.Version(t.Context()); version.Version != "27.5.1" {
		t.Errorf("got %+v, %v", version, err)
	}
}

func TestCommandProcesses(t *testing.T) {
	table := map[int]process{
		10: {parent: 5, session: 10},
		11: {parent: 10, session: 11},
		20: {parent: 5, session: 20},  // an exec
		21: {parent: 20, session: 21}, // its child, in a session of its own
		22: {parent: 10, session: 20}, // its orphan
		23: {parent: 22, session: 23},
		30: {parent: 5, session: 30}, // another exec
		41: {parent: 10, session: 40},
		50: {parent: 51}, 51: {parent: 50},
	}
	for leader, want := range map[int][]int{20: {20, 21, 22, 23}, 30: {30}, 40: {41}, 10: nil, 11: nil, 5: nil, 99: nil} {
		got := commandProcesses(leader, 10, table)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("leader %d: got %v, want %v", leader, got, want)
		}
	}
	if got := commandProcesses(20, 99, table); got != nil {
		t.Errorf("with the main process out of sight: got %v", got)
	}
}

func TestParseProcess(t *testing.T) {
	got := parseProcess("Name:\tNSpid: 9\nPPid:\t5\nGroups:\nNSpid:\t10\t1\nNSsid:\t10\t1\n")
	if want := (process{parent: 5, session: 10}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestKillCommand(t *testing.T) {
	main := exec.CommandContext(t.Context(), "sleep", "60")
	if err := main.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = main.Wait() })
	// A variable stands in for the container's cgroup.
	mark := "KILL_TEST=" + rand.Text()
	inside := func(pid int) bool {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return bytes.Contains(environment, []byte(mark)) || pid == main.Process.Pid
	}
	command := exec.Command("sh", "-c", "(sleep 60 &); sleep 60 & echo ready; wait")
	command.Env = append(os.Environ(), mark)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := command.StdoutPipe()
	if err = errors.Join(err, command.Start()); err != nil {
		t.Fatal(err)
	}
	defer command.Wait() //nolint:errcheck // It is killed.
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}

	elsewhere := inCgroupOf(container.ID(strings.Repeat("e", idLength)))
	if err := killCommand(command.Process.Pid, main.Process.Pid, elsewhere); !errors.Is(err, errProcessNotSeen) {
		t.Errorf("a process outside the container: %v", err)
	}
	// A process in the middle of an exec shows no environment, so try until
	// the pipe has no writer left.
	closed := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, output)
		close(closed)
	}()
	for deadline := time.After(30 * time.Second); ; {
		err := killCommand(command.Process.Pid, main.Process.Pid, inside)
		select {
		case <-closed:
			return
		case <-deadline:
			t.Fatalf("a process survived; last error: %v", err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
