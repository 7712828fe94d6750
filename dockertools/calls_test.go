package dockertools_test

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/pkg/stdcopy"
	"github.com/google/go-cmp/cmp"

	"podagent/agent/container"
	"podagent/dockertools"
	"podagent/internal/runtimes/sandboximage"
)

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEngine29Responses(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.on("GET /containers/json", engine.fixture("list.json"))
	engine.on(route("GET", sandboxID, "/stats"), engine.fixture("stats.json"))
	ctx := t.Context()

	sandbox, err := runtime.SandboxStatus(ctx, sandboxID)
	must(t, err)
	wantEqual(t, sandbox.IP, "172.18.0.2")
	status, err := runtime.ContainerStatus(ctx, appID)
	must(t, err)
	wantEqual(t, status, container.Status{
		ID: appID, Sandbox: sandboxID, State: container.StateRunning, ImageID: "sha256:" + strings.Repeat("c", 64), PID: 4242,
		Meta:      container.Meta{Name: "app", Hash: "cd34", Attempt: 4, Crashes: 2, Restart: "r1", Image: "app:1", Grace: 30 * time.Second},
		CreatedAt: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC),
		StartedAt: time.Date(2026, 1, 2, 3, 4, 6, 0, time.UTC),
	})

	neighbours, err := runtime.ListAllContainers(ctx)
	must(t, err)
	wantEqual(t, neighbours[0], container.Neighbour{
		ID: sandboxID, Name: "k8s_net.ab12_web.default.file_uid-1_0123abcd", Pod: &webPod,
		Ports: []container.PortMapping{{HostPort: 8080, ContainerPort: 80, Protocol: "TCP"}},
	})

	usage, err := runtime.Usage(ctx, sandboxID)
	must(t, err)
	wantEqual(t, usage, container.Usage{
		Time: time.Date(2026, 1, 2, 3, 5, 0, 0, time.UTC), CPUTotal: 3000, CPUUser: 2000, CPUSystem: 1000,
		MemoryUsage: 900, MemoryWorkingSet: 600, MemoryLimit: 5000, DiskReadBytes: 11, DiskWriteBytes: 20,
		Interfaces: []container.InterfaceUsage{{
			Name: "eth0", RxBytes: 1, RxPackets: 2, RxErrors: 3, RxDropped: 4, TxBytes: 5, TxPackets: 6, TxErrors: 7, TxDropped: 8,
		}},
	})
}

func TestListingKeepsUpWithEvents(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.on("GET /containers/json", engine.fixture("list.json"))
	engine.on(route("GET", appID, "/json"), engine.fixture("inspect-app.json", `"running"`, `"exited"`))
	engine.on("GET /events", func(w http.ResponseWriter, r *http.Request) {
		var filter map[string]map[string]bool
		if err := json.Unmarshal([]byte(r.URL.Query().Get("filters")), &filter); err != nil {
			t.Error(err)
		}
		wantEqual(t, filter, map[string]map[string]bool{
			"type": {"container": true}, "label": {"podagent.owner=" + mockOwner: true}, "event": {"start": true, "die": true, "pause": true, "destroy": true},
		})
		stranger := httptest.NewRecorder()
		engine.fixture("event-die.json", "k8s_app", "other", "bbbb", "dddd")(stranger, r)
		_, _ = stranger.Body.WriteTo(w)
		engine.fixture("event-die.json")(w, r)
	})

	stream, err := runtime.Events(t.Context())
	must(t, err)
	event, err := stream.Next()
	must(t, err)
	wantEqual(t, event, container.Event{Pod: webPod.UID, ID: appID})
	pods, err := runtime.ListPods(t.Context(), webPod.UID)
	must(t, err)
	wantEqual(t, pods, []container.Pod{{
		PodIdentity: webPod,
		Sandboxes:   []container.Summary{{ID: sandboxID, State: container.StateRunning}},
		Containers:  []container.Summary{{ID: appID, State: container.StateExited}},
	}})
	wantError(t, errorOf(stream.Next()), container.ErrUnavailable, "closed")
}

func TestListingKeepsUpWithAKill(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	// As in Docker 28, the listing is up to date only once an inspect has got the container's lock.
	engine.on("GET /containers/json", reply(http.StatusOK, "[]"))
	engine.on(route("POST", sandboxID, "/kill"), func(w http.ResponseWriter, r *http.Request) {
		engine.on("GET /containers/json", engine.fixture("list.json"))
		engine.on(route("GET", sandboxID, "/json"), func(w http.ResponseWriter, r *http.Request) {
			engine.on("GET /containers/json", engine.fixture("list.json", `"running"`, `"exited"`))
			engine.fixture("inspect-sandbox.json", `"running"`, `"exited"`)(w, r)
		})
		noContent(w, r)
	})
	must(t, runtime.KillPod(t.Context(), sandboxID))
	pods, err := runtime.ListPods(t.Context(), webPod.UID)
	must(t, err)
	wantEqual(t, pods[0].Sandboxes, []container.Summary{{ID: sandboxID, State: container.StateExited}})
}

// readyForPods scripts an engine that has every image and no network yet.
func (m *mockEngine) readyForPods() (imageRoute string) {
	image, err := sandboximage.Reference("arm64")
	must(m.t, err)
	imageRoute = "GET /images/" + image + "/json"
	m.on(imageRoute, reply(http.StatusOK, "{}"))
	m.on("GET /networks", reply(http.StatusOK, "[]"))
	m.on("POST /networks/create", created("n1"))
	m.on("POST /containers/create", created(sandboxID))
	m.on(route("POST", sandboxID, "/start"), noContent)
	m.on(route("POST", appID, "/start"), noContent)
	return imageRoute
}

func TestStartingTakesOnlyTheBareCalls(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.readyForPods()
	engine.on("POST /containers/create", created(sandboxID), created(sandboxID), created(appID))
	engine.on("GET /containers/json", engine.fixture("list.json"))
	ctx := t.Context()
	must(t, errorOf(runtime.RunPod(ctx, webSandbox)))
	must(t, errorOf(runtime.SandboxStatus(ctx, sandboxID)))
	engine.take()

	must(t, errorOf(runtime.RunPod(ctx, webSandbox)))
	must(t, errorOf(runtime.CreateContainer(ctx, sandboxID, container.Config{})))
	must(t, runtime.StartContainer(ctx, appID))
	must(t, errorOf(runtime.ListPods(ctx, webPod.UID)))
	must(t, errorOf(runtime.ContainerStatus(ctx, appID)))
	engine.wantRequests("POST /containers/create", route("POST", sandboxID, "/start"),
		"POST /containers/create", route("POST", appID, "/start"), "GET /containers/json", route("GET", appID, "/json"))
}

func TestNothingIsStartedInAnEngineThatShutsDown(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.readyForPods()
	must(t, errorOf(runtime.RunPod(t.Context(), container.SandboxConfig{})))
	// Docker 20.10 closes its listener first, and its connections last.
	must(t, engine.listener.Close())
	engine.on("POST /containers/create", created(sandboxID))
	engine.on(route("POST", sandboxID, "/start"), func(http.ResponseWriter, *http.Request) { t.Error("a sandbox was started") })
	engine.on(route("DELETE", sandboxID, ""), reply(http.StatusNoContent, ""))
	wantError(t, errorOf(runtime.RunPod(t.Context(), container.SandboxConfig{})), container.ErrUnavailable)
}

func TestSandboxImageIsLoadedAgain(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	imageRoute := engine.readyForPods()
	must(t, errorOf(runtime.RunPod(t.Context(), webSandbox)))
	engine.take()

	pruned := refuse(http.StatusNotFound, "No such image")
	engine.on(imageRoute, pruned)
	engine.on("POST /containers/create", pruned, created(sandboxID))
	engine.on("POST /images/load", func(w http.ResponseWriter, r *http.Request) {
		if _, err := tar.NewReader(r.Body).Next(); err != nil {
			t.Errorf("the archive: %v", err)
		}
		reply(http.StatusOK, `{"stream":"Loaded image"}`)(w, r)
	}, reply(http.StatusOK, `{"errorDetail":{"message":"no space left on device"}}`))
	must(t, errorOf(runtime.RunPod(t.Context(), webSandbox)))
	engine.wantRequests("POST /containers/create", "GET /version", imageRoute, "POST /images/load",
		"GET /networks", "POST /networks/create", "POST /containers/create", route("POST", sandboxID, "/start"))

	engine.on("POST /containers/create", pruned)
	wantError(t, errorOf(runtime.RunPod(t.Context(), webSandbox)), nil, "cannot load image", "no space left")
}

func TestOwnSandboxImageIsPulled(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{SandboxImage: "pause:3"})
	engine.readyForPods()
	engine.on("GET /images/pause:3/json", refuse(http.StatusNotFound, "No such image"), reply(http.StatusOK, "{}"))
	engine.on("POST /images/create", reply(http.StatusOK, ""))
	must(t, errorOf(runtime.RunPod(t.Context(), webSandbox)))
	engine.wantRequests("GET /images/pause:3/json", "POST /images/create", "GET /images/pause:3/json",
		"GET /networks", "POST /networks/create", "POST /containers/create", route("POST", sandboxID, "/start"))
}

func TestCancelledCreateIsUndone(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	engine.on("POST /containers/create", func(w http.ResponseWriter, r *http.Request) {
		cancel()
		created(appID)(w, r)
	})
	wantError(t, errorOf(runtime.CreateContainer(ctx, sandboxID, container.Config{})), context.Canceled)
	engine.wantRequests(route("GET", sandboxID, "/json"), "POST /containers/create", route("DELETE", appID, ""))
}

func TestDroppedLimitRefusesTheContainer(t *testing.T) {
	config := container.Config{Resources: container.Resources{MemoryLimit: 64 << 20, CPUShares: 512, CPULimit: 500}}
	for _, test := range []struct{ kept, dropped, want string }{
		{`"Memory": 67108864`, `"Memory": 0`, "cgroup_enable=memory"},
		{`"CpuQuota": 50000`, `"CpuQuota": 0`, "a CPU limit"},
		{`"CpuShares": 512`, `"CpuShares": 0`, "a CPU weight"},
	} {
		engine, runtime := newMock(t, dockertools.Options{})
		engine.on("POST /containers/create", created(appID, "some warning"))
		engine.on(route("GET", appID, "/json"), engine.fixture("inspect-app.json", `"MemorySwap": 67108864`, `"MemorySwap": -1`))
		must(t, errorOf(runtime.CreateContainer(t.Context(), sandboxID, config)))
		engine.take()

		engine.on(route("GET", appID, "/json"), engine.fixture("inspect-app.json", test.kept, test.dropped))
		wantError(t, errorOf(runtime.CreateContainer(t.Context(), sandboxID, config)), nil, "cannot enforce", test.want)
		engine.wantRequests("POST /containers/create", route("GET", appID, "/json"), route("DELETE", appID, ""))
	}
}

func TestRemovalOutlastsAnother(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	remove := route("DELETE", appID, "")
	engine.on(remove, refuse(http.StatusConflict, "in progress"), refuse(http.StatusNotFound, "gone"))
	must(t, runtime.RemoveContainer(t.Context(), appID))
	engine.wantRequests(route("GET", appID, "/json"), remove, remove)
}

func TestExecWaitsForTheTrueExitCode(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{CallTimeout: 300 * time.Millisecond})
	engine.on(route("POST", appID, "/exec"), created("e1"))
	engine.on("POST /exec/e1/start", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
		fmt.Fprint(stdcopy.NewStdWriter(conn, stdcopy.Stderr), "oops")
	})
	unstarted := reply(http.StatusOK, `{"Running":false,"ExitCode":null,"Pid":0}`)
	engine.on("GET /exec/e1/json", unstarted,
		reply(http.StatusOK, `{"Running":true,"ExitCode":null,"Pid":99999999}`),
		reply(http.StatusOK, `{"Running":false,"ExitCode":7,"Pid":99999999}`), unstarted)

	exit, _ := errors.AsType[*container.ExitError](errorOf(runtime.Exec(t.Context(), appID, []string{"x"}, 100)))
	wantEqual(t, exit, &container.ExitError{Code: 7, Output: []byte("oops")})
	wantError(t, errorOf(runtime.Exec(t.Context(), appID, []string{"x"}, 100)), nil, "never started")
}

func TestExecEndsWithItsContainer(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.on(route("POST", appID, "/exec"), created("e1"))
	engine.on("POST /exec/e1/start", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	// The container has exited, and the engine keeps the stream open.
	engine.on(route("GET", appID, "/json"), engine.fixture("inspect-app.json", `"Running": true`, `"Running": false`))
	wantError(t, errorOf(runtime.Exec(t.Context(), appID, []string{"x"}, 100)), container.ErrNotRunning)
}

// BenchmarkRelist is the periodic listing of 100 containers, with the mock's share.
func BenchmarkRelist(b *testing.B) {
	engine, runtime := newMock(b, dockertools.Options{})
	var pods []string
	for i := range 50 {
		pod := httptest.NewRecorder()
		engine.fixture("list.json", "uid-1", fmt.Sprint("uid-", i), "\n", "", "  ", "")(pod, nil)
		pods = append(pods, strings.TrimSuffix(strings.TrimPrefix(pod.Body.String(), "["), "]"))
	}
	engine.on("GET /containers/json", reply(http.StatusOK, "["+strings.Join(pods, ",")+"]"))
	b.ReportAllocs()
	for b.Loop() {
		if listed, err := runtime.ListPods(b.Context(), ""); len(listed) != len(pods) {
			b.Fatal(len(listed), err)
		}
	}
}
