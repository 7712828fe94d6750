package dockertools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"podagent/agent/container"
	"podagent/dockertools"
)

const mockOwner = "/var/lib/podagent"

// The IDs in testdata/engine29.
var (
	sandboxID = container.ID(strings.Repeat("a", 64))
	appID     = container.ID(strings.Repeat("b", 64))
)

// mockEngine is a scripted engine on a unix socket. It speaks like engine 29.0
// until told otherwise, and answers 404 to what it has no route for.
type mockEngine struct {
	t        testing.TB
	socket   string
	server   *http.Server
	listener net.Listener

	mu             sync.Mutex
	oldest, newest string
	routes         map[string]http.HandlerFunc
	requests       []string
}

// newMock returns an engine that is up, and a runtime for it.
func newMock(t testing.TB, options dockertools.Options) (*mockEngine, *dockertools.Runtime) {
	t.Helper()
	// t.TempDir can be too long for a socket's path.
	dir, err := os.MkdirTemp("", "engine")
	must(t, err)
	t.Setenv("DOCKER_CONFIG", dir)
	m := &mockEngine{t: t, socket: filepath.Join(dir, "docker.sock"), oldest: "1.44", newest: "1.52", routes: map[string]http.HandlerFunc{}}
	m.on("GET /version", reply(http.StatusOK, `{"Version":"29.0.0","ApiVersion":"1.52","Arch":"arm64"}`))
	m.on("GET /containers/"+string(sandboxID)+"/json", m.fixture("inspect-sandbox.json"))
	m.on("GET /containers/"+string(appID)+"/json", m.fixture("inspect-app.json"))
	m.start()

	options.Endpoint, options.Owner = "unix://"+m.socket, mockOwner
	runtime, err := dockertools.New(options)
	must(t, err)
	t.Cleanup(func() {
		runtime.Close()
		m.stop()
		os.RemoveAll(dir)
	})
	return m, runtime
}

func (m *mockEngine) start() {
	listener, err := net.Listen("unix", m.socket)
	must(m.t, err)
	server, serving := &http.Server{Handler: m}, make(chan struct{})
	server.BaseContext = func(net.Listener) context.Context {
		close(serving)
		return context.Background()
	}
	go func() { _ = server.Serve(listener) }()
	<-serving
	m.server, m.listener = server, listener
}

func (m *mockEngine) stop() { m.server.Close() }

func (m *mockEngine) speak(oldest, newest string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.oldest, m.newest = oldest, newest
}

// on answers successive requests with successive handlers, the last for ever.
func (m *mockEngine) on(route string, handlers ...http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.routes[route] = func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		next := handlers[0]
		if len(handlers) > 1 {
			handlers = handlers[1:]
		}
		m.mu.Unlock()
		next(w, r)
	}
}

// take returns the requests since the last take, without pings.
func (m *mockEngine) take() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	requests := m.requests
	m.requests = nil
	return requests
}

func (m *mockEngine) wantRequests(want ...string) {
	m.t.Helper()
	if got := m.take(); !slices.Equal(got, want) {
		m.t.Errorf("requests:\n got %q\nwant %q", got, want)
	}
}

func (m *mockEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	version, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v"), "/")
	route := r.Method + " /" + path
	m.mu.Lock()
	w.Header().Set("Api-Version", m.newest)
	handler, ok := m.routes[route]
	switch {
	case r.URL.Path == "/_ping":
		handler = reply(http.StatusOK, "")
	case version < m.oldest || version > m.newest:
		handler = refuse(http.StatusBadRequest, "client version "+version+" is not supported")
	case !ok:
		handler = refuse(http.StatusNotFound, "no such thing")
		fallthrough
	default:
		m.requests = append(m.requests, route)
	}
	m.mu.Unlock()
	handler(w, r)
}

// fixture serves a file, after replacing pairs of old and new text.
func (m *mockEngine) fixture(name string, replacements ...string) http.HandlerFunc {
	content, err := os.ReadFile(filepath.Join("testdata", "engine29", name))
	must(m.t, err)
	return reply(http.StatusOK, strings.NewReplacer(replacements...).Replace(string(content)))
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func refuse(status int, message string) http.HandlerFunc {
	quoted, _ := json.Marshal(message)
	return reply(status, `{"message":`+string(quoted)+`}`)
}

var noContent = reply(http.StatusNoContent, "")

func created(id container.ID, warnings ...string) http.HandlerFunc {
	quoted, _ := json.Marshal(warnings)
	return reply(http.StatusCreated, fmt.Sprintf(`{"Id":%q,"Warnings":%s}`, id, quoted))
}

// hang answers nothing until the client gives up.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func route(method string, id container.ID, action string) string {
	return method + " /containers/" + string(id) + action
}
