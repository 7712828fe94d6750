package dockertools_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"podagent/agent/container"
	"podagent/dockertools"
)

// probeTime is a context whose deadline passes when the test says so.
type probeTime struct {
	context.Context
	over chan struct{}
}

func (p probeTime) Done() <-chan struct{} { return p.over }

func (p probeTime) Err() error {
	select {
	case <-p.over:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestLateEngineIsNotALateCommand(t *testing.T) {
	const (
		start, inspect     = "POST /exec/e1/start", "GET /exec/e1/json"
		unstarted, running = `{"Running":true,"Pid":0}`, `{"Running":true,"Pid":99999999}`
	)
	for name, test := range map[string]struct {
		hangsAt, state string
		enginesFault   bool
	}{
		"the inspect hangs":       {route("GET", appID, "/json"), running, true},
		"the create hangs":        {route("POST", appID, "/exec"), running, true},
		"the start hangs":         {start, running, true},
		"no process was started":  {inspect, unstarted, true},
		"the command itself runs": {inspect, running, false},
	} {
		t.Run(name, func(t *testing.T) {
			engine, runtime := newMock(t, dockertools.Options{})
			ctx := probeTime{context.Background(), make(chan struct{})}
			engine.on(route("POST", appID, "/exec"), created("e1"))
			engine.on(start, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
					fmt.Fprint(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
					conn.Close()
				}
			})
			answer, later := reply(http.StatusOK, test.state), reply(http.StatusOK, running)
			engine.on(inspect, answer, later)
			engine.on(test.hangsAt, func(w http.ResponseWriter, r *http.Request) {
				close(ctx.over)
				hang(w, r)
			}, answer, later)

			_, err := runtime.Exec(ctx, appID, []string{"check"}, 100)
			if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, container.ErrUnavailable) != test.enginesFault {
				t.Errorf("got %v; want a timeout that is the engine's fault: %v", err, test.enginesFault)
			}
		})
	}
}

func TestResumeFailsOnlyIfStillPaused(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.on(route("POST", appID, "/unpause"), refuse(http.StatusInternalServerError, "no"))
	must(t, runtime.Resume(t.Context(), appID))
	engine.on(route("GET", appID, "/json"), engine.fixture("inspect-app.json", `"Running": true`, `"Running": true, "Paused": true`, `"Paused": false`, `"Paused": true`))
	wantError(t, runtime.Resume(t.Context(), appID), nil, "paused it")
}
