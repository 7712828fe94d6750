package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"podagent/internal/cluster"
)

// server is a running podregistry.
type server struct {
	url, log string
	etcd     cluster.Connection
	client   *http.Client
	process  *os.Process
	exited   chan struct{}
}

// freePorts holds both at once, so that they differ.
func freePorts() (ports [2]int, err error) {
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return ports, err
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

func startServer(ctx context.Context, binary, dir string) (*server, error) {
	ports, err := freePorts()
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	root := filepath.Join(dir, "root")
	command := exec.Command(binary, "-root_dir="+root, fmt.Sprint("-port=", ports[0]), "-etcd_address=127.0.0.1", fmt.Sprint("-etcd_port=", ports[1]))
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("cannot start podregistry (run make build): %w", err)
	}
	join := func(name string) string { return filepath.Join(root, "join", name) }
	s := &server{
		url: fmt.Sprint("http://127.0.0.1:", ports[0]), log: log.Name(),
		etcd: cluster.Connection{
			Servers: fmt.Sprint("https://127.0.0.1:", ports[1]), CAFile: join("ca.crt"), CertFile: join("client.crt"), KeyFile: join("client.key"),
		},
		client:  &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: writers}},
		process: command.Process, exited: make(chan struct{}),
	}
	go func() {
		_ = command.Wait()
		close(s.exited)
	}()
	for s.call(ctx, http.MethodGet, "/healthz", "") != nil {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-s.exited:
			return nil, s.explain(errors.New("podregistry did not come up"))
		case <-ctx.Done():
			s.stop()
			return nil, s.explain(context.Cause(ctx))
		}
	}
	return s, nil
}

// stop kills, since the state is about to be thrown away.
func (s *server) stop() {
	_ = s.process.Kill()
	<-s.exited
}

// explain adds the end of the log to a failure.
func (s *server) explain(err error) error {
	log, _ := os.ReadFile(s.log)
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return fmt.Errorf("%w\npodregistry's log ends:\n%s", err, strings.Join(lines[max(0, len(lines)-15):], "\n"))
}

// create names no machine, so the pod goes through the scheduler.
func (s *server) create(ctx context.Context, id string) error {
	return s.call(ctx, http.MethodPost, "/api/v1beta1/pods", fmt.Sprintf(`{"kind": "Pod", "apiVersion": "v1beta1", "id": %q, "labels": {"app": "bench"},
		"desiredState": {"manifest": {"version": "v1beta1", "containers": [{"name": "app", "image": "bench", "memory": 16777216}]}}}`, id))
}

func (s *server) call(ctx context.Context, method, path, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s: %.300s", method, path, response.Status, reply)
	}
	return err
}
