package dockertools_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"podagent/agent/container"
	"podagent/dockertools"
	"podagent/internal/testkit"
)

func TestMain(m *testing.M) {
	os.Exit(testkit.WithMachineDocker(func() (exitCode int) {
		goleak.VerifyTestMain(m, goleak.IgnoreCurrent(), goleak.Cleanup(func(code int) { exitCode = code }))
		return exitCode
	}))
}

func wantAPIVersion(t *testing.T, runtime *dockertools.Runtime, want string) {
	t.Helper()
	if version, err := runtime.Version(t.Context()); err != nil || version.APIVersion != want || version.Name != "docker" {
		t.Errorf("got %+v, %v; want API version %s", version, err, want)
	}
}

func TestNegotiationFollowsTheEngine(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.stop()
	wantError(t, errorOf(runtime.Version(t.Context())), container.ErrUnavailable, engine.socket, "no such socket", "start Docker")
	wantError(t, errorOf(runtime.Events(t.Context())), container.ErrUnavailable)

	engine.speak("1.12", "1.41")
	engine.start()
	wantAPIVersion(t, runtime, "1.41")
	// Upgraded to 29.0 between two calls, and rolled back to 24.
	engine.speak("1.44", "1.52")
	wantAPIVersion(t, runtime, "1.51")
	engine.speak("1.12", "1.43")
	wantAPIVersion(t, runtime, "1.43")

	// An upgrade that would still take the old version is noticed by its outage.
	engine.stop()
	wantError(t, errorOf(runtime.ListPods(t.Context(), "")), container.ErrUnavailable)
	engine.speak("1.24", "1.47")
	engine.start()
	wantAPIVersion(t, runtime, "1.47")
}

func TestEngineTooOld(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.speak("1.12", "1.39")
	wantError(t, errorOf(runtime.Version(t.Context())), container.ErrUnavailable, "1.39", "20.10")
}

func TestBadRequestIsNotRepeated(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.on("GET /version", refuse(http.StatusBadRequest, "bad\nforged line"))
	wantError(t, errorOf(runtime.Version(t.Context())), nil, `version: bad\nforged`)
	engine.wantRequests("GET /version")
}

func TestNoEngineBehindTheEndpoint(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.stop()
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: engine.socket})
	must(t, err)
	stale.SetUnlinkOnClose(false)
	stale.Close()
	wantError(t, errorOf(runtime.Version(t.Context())), container.ErrUnavailable, "nothing answers", "start Docker")

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	runtime, err = dockertools.New(dockertools.Options{Owner: mockOwner, Endpoint: web.URL})
	must(t, err)
	defer runtime.Close()
	wantError(t, errorOf(runtime.Version(t.Context())), container.ErrUnavailable, "not a working Docker engine")
}

func TestOptions(t *testing.T) {
	t.Setenv("DOCKER_HOST", "unix:///from/env.sock")
	t.Setenv("DOCKER_TLS_VERIFY", "")
	for endpoint, want := range map[string]string{"": "/from/env.sock", "unix:///a.sock": "/a.sock", "/b.sock": "/b.sock", "tcp://127.0.0.1:1": ""} {
		runtime, err := dockertools.New(dockertools.Options{Owner: mockOwner, Endpoint: endpoint})
		must(t, err)
		if got := runtime.SocketPath(); got != want {
			t.Errorf("socket of %q: got %q, want %q", endpoint, got, want)
		}
	}
	for _, endpoint := range []string{"docker.sock", "unix://", "tcp://host", "ssh://user@host:22"} {
		wantError(t, errorOf(dockertools.New(dockertools.Options{Owner: mockOwner, Endpoint: endpoint})), nil, endpoint, "unix:///path")
	}
	wantError(t, errorOf(dockertools.New(dockertools.Options{})), nil, "owner")
	wantError(t, errorOf(dockertools.New(dockertools.Options{Owner: mockOwner, SandboxImage: "Not An Image"})), nil, "sandbox image")

	t.Setenv("DOCKER_TLS_VERIFY", "1")
	t.Setenv("DOCKER_CERT_PATH", t.TempDir())
	wantError(t, errorOf(dockertools.New(dockertools.Options{Owner: mockOwner, Endpoint: "tcp://127.0.0.1:1"})), nil, "DOCKER_CERT_PATH")
}

func TestHungEngine(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{CallTimeout: 50 * time.Millisecond})
	engine.on("POST /containers/"+string(appID)+"/exec", created("e1"))
	for _, hung := range []string{
		"GET /containers/json", "GET /events", "POST /exec/e1/start", "POST /containers/create",
		route("GET", appID, "/logs"), route("POST", appID, "/stop"), route("DELETE", appID, ""),
	} {
		engine.on(hung, hang)
	}
	ctx := t.Context()
	for _, err := range []error{
		errorOf(runtime.ListPods(ctx, "")),
		errorOf(runtime.Events(ctx)),
		errorOf(runtime.Exec(ctx, appID, []string{"x"}, 0)),
		errorOf(runtime.CreateContainer(ctx, sandboxID, container.Config{})),
		errorOf(runtime.Logs(ctx, appID, container.LogOptions{})),
		runtime.KillContainer(ctx, appID, 0),
		runtime.RemoveContainer(ctx, appID),
	} {
		wantError(t, err, container.ErrUnavailable, "did not answer within")
	}

	// The caller's own deadline says nothing about the engine.
	ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	wantError(t, errorOf(runtime.ListPods(ctx, "")), context.DeadlineExceeded)
}

func TestStopWaitsOutTheGrace(t *testing.T) {
	const callTimeout = 100 * time.Millisecond
	engine, runtime := newMock(t, dockertools.Options{CallTimeout: callTimeout})
	engine.on(route("POST", appID, "/stop"), func(w http.ResponseWriter, r *http.Request) {
		if got := r.URL.Query().Get("t"); got != "60" {
			t.Errorf("grace: got %q seconds", got)
		}
		time.Sleep(5 * callTimeout)
		noContent(w, r)
	})
	must(t, runtime.KillContainer(t.Context(), appID, 59*time.Second+time.Millisecond))
}
