package rest

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/httpapi/access"
	"podagent/internal/testkit/etcdtest"
	"podagent/registry"
)

const (
	secret = "hunter2"
	// richSpec has much that 2014 cannot say.
	richSpec = `{initContainers: [{name: i, image: app}], containers: [{name: c, image: app, command: [run, ` + secret + `],
  securityContext: {runAsUser: 5}, env: [{name: KEY, value: ` + secret + `}], readinessProbe: {tcpSocket: {port: 80}}}]}`
	richMeta       = `metadata: {name: web, labels: {app: web}, annotations: {note: ` + secret + `}}`
	richPod        = `{apiVersion: v1, kind: Pod, ` + richMeta + `, spec: ` + richSpec + `}`
	richController = `{apiVersion: v1, kind: ReplicationController, ` + richMeta + `,
  spec: {replicas: 3, template: {metadata: {labels: {app: web}, annotations: {note: ` + secret + `}}, spec: ` + richSpec + `}}}`
	richService = `{apiVersion: v1, kind: Service, ` + richMeta + `,
  spec: {type: NodePort, selector: {app: web}, ports: [{name: a, port: 1}, {name: b, port: 2}]}}`
	plainState      = `desiredState: {manifest: {containers: [{name: c, image: app}]}}`
	plainController = `{id: web, labels: {app: web}, desiredState: {replicas: 3, replicaSelector: {app: web}, podTemplate: {labels: {app: web}, ` + plainState + `}}}`
	plainService    = `{id: web, port: 8000, labels: {app: web}}`
)

func plainPod(id, host string) string {
	return fmt.Sprintf(`{id: %s, labels: {app: web}, currentState: {host: %q}, %s}`, id, host, plainState)
}

// TestMain points os.Stderr, and so glog, at a file that tests can read.
func TestMain(m *testing.M) {
	check(flag.Set("logtostderr", "true"))
	os.Stderr = must(os.CreateTemp("", "rest-log"))
	check(os.Remove(os.Stderr.Name()))
	m.Run()
}

type testServer struct {
	t         *testing.T
	etcd      *etcdtest.Server
	client    *clientv3.Client
	store     *registry.Registry
	url, root string
	stop      func()
}

func serve(t *testing.T) *testServer {
	t.Parallel()
	s := &testServer{t: t, etcd: etcdtest.Start(t), root: t.TempDir()}
	s.client = s.etcd.Client()
	s.store = must(registry.Open(t.Context(), s.client))
	gate := must(access.Listen(access.Config{RootDir: s.root}))
	s.url = gate.URL()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- Serve(ctx, gate, Config{
			Open: func() (*registry.Registry, error) { return s.store, nil },
			Name: "one", Leader: func(context.Context) (string, error) { return "one", nil },
		})
	}()
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	t.Cleanup(s.stop)
	return s
}

var httpClient = &http.Client{
	Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// send takes "METHOD path" or "METHOD path body". A path with no slash in front is under the API's prefix.
func (s *testServer) send(line string, headers ...string) (code int, body string) {
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	if path[0] != '/' {
		path = prefix + path
	}
	request := must(http.NewRequest(method, s.url+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response := must(httpClient.Do(request))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// want checks the status, and that the body has each text, or lacks one that begins with "!".
func (s *testServer) want(code int, line string, texts ...string) string {
	s.t.Helper()
	return s.wantWith(nil, code, line, texts...)
}

func (s *testServer) wantWith(headers []string, code int, line string, texts ...string) string {
	s.t.Helper()
	got, body := s.send(line, headers...)
	if got != code {
		s.t.Errorf("%.100s: got %d %s, want %d", line, got, body, code)
		return body
	}
	if code >= http.StatusBadRequest {
		texts = append(texts, fmt.Sprintf(`{"kind":"Status","apiVersion":"v1beta1","status":"Failure","code":%d,"reason":"`, code))
	}
	for _, text := range texts {
		if bare, unwanted := strings.CutPrefix(text, "!"); strings.Contains(body, bare) == unwanted {
			s.t.Errorf("%.100s: got %s, want %s", line, body, text)
		}
	}
	return body
}

func (s *testServer) bearer(level access.Level) []string {
	token, _, err := access.ReadToken(s.root, level)
	check(err)
	return []string{"Authorization: Bearer " + token}
}

func (s *testServer) put(key string, value any) {
	must(s.client.Put(s.t.Context(), key, string(must(json.Marshal(value)))))
}

// join writes what an agent does when it starts.
func (s *testServer) join(machine string) {
	s.put(cluster.MachinesPrefix+machine, cluster.Machine{Address: "10.0.0.7", Capacity: cluster.Resources{MilliCPU: 2000, Memory: 1 << 30, Pods: 100}})
	s.put(cluster.AlivePrefix+machine, "")
}

func (s *testServer) silence(machine string) {
	must(s.client.Delete(s.t.Context(), cluster.AlivePrefix+machine))
}

func (s *testServer) report(id string, report cluster.Status) {
	pod := must(s.store.GetPod(s.t.Context(), id)).Object
	report.UID = pod.UID
	s.put(cluster.StatusKey(pod.Spec.NodeName, id), report)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
