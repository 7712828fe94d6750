package server

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"podagent/internal/httpapi/serving"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata")

// TestMain points os.Stderr, and so glog, at a file that tests can read.
func TestMain(m *testing.M) {
	check(flag.Set("logtostderr", "true"))
	os.Stderr = must(os.CreateTemp("", "server-log"))
	check(os.Remove(os.Stderr.Name()))
	m.Run()
	check(goleak.Find(goleak.IgnoreAnyFunction("github.com/golang/glog.(*fileSink).flushDaemon")))
}

// watchLog returns a function that gives what has been logged since.
func watchLog() func() string {
	start := must(os.Stderr.Stat()).Size()
	return func() string { return string(must(io.ReadAll(io.NewSectionReader(os.Stderr, start, 1<<20)))) }
}

type testServer struct {
	*Server
	t      testing.TB
	client *http.Client
	// stop returns when Serve has.
	stop func()
}

func serve(t testing.TB, backend Agent, adjust ...func(*Server)) *testServer {
	server := must(Listen(Config{RootDir: t.TempDir(), LogDir: t.TempDir(), DebuggingHandlers: true}))
	for _, change := range adjust {
		change(server)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.Serve(ctx, backend) }()
	s := &testServer{Server: server, t: t, client: &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}}
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	t.Cleanup(s.stop)
	return s
}

func (s *testServer) token(name string) string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.config.RootDir, "tokens", name)))))
}

func (s *testServer) bearer(name string) string { return "Authorization: Bearer " + s.token(name) }

// request takes "METHOD /path" or "METHOD /path body", and sends the body as curl does.
func (s *testServer) request(line string, headers ...string) *http.Request {
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	request := must(http.NewRequest(method, s.URL()+target, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return request
}

type answer struct {
	http.Header
	status int
	body   string
}

func (s *testServer) send(request *http.Request) answer {
	response := must(s.client.Do(request))
	defer response.Body.Close()
	return answer{response.Header, response.StatusCode, string(must(io.ReadAll(response.Body)))}
}

func (s *testServer) want(status int, line string, headers ...string) answer {
	s.t.Helper()
	got := s.send(s.request(line, headers...))
	if got.status != status {
		s.t.Errorf("%.80s: got %d %.200s, want %d", line, got.status, got.body, status)
	}
	return got
}

// wantError also holds the reply to the form of every error.
func (s *testServer) wantError(status int, text, line string, headers ...string) answer {
	s.t.Helper()
	got := s.want(status, line, headers...)
	var body struct{ Message string }
	err := json.Unmarshal([]byte(got.body), &body)
	if err != nil || got.Get("Content-Type") != "application/json" || body.Message == "" || !strings.Contains(body.Message, text) {
		s.t.Errorf("%.80s: got %s %.200s, want a JSON message with %q", line, got.Get("Content-Type"), got.body, text)
	}
	return got
}

func wantText(t *testing.T, got answer, body string) {
	t.Helper()
	if got.body != body || got.Get("Content-Type") != serving.PlainText || got.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("got %.200q with %v, want %.200q as plain text with nosniff", got.body, got.Header, body)
	}
}

func wantGolden(t *testing.T, name string, got answer) {
	t.Helper()
	var indented bytes.Buffer
	check(json.Indent(&indented, []byte(got.body), "", "  "))
	path := filepath.Join("testdata", name+".json")
	if *update {
		check(os.WriteFile(path, indented.Bytes(), 0o644))
	}
	if diff := cmp.Diff(string(must(os.ReadFile(path))), indented.String()); diff != "" {
		t.Errorf("%s (-want +got; -update rewrites it):\n%s", path, diff)
	}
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
