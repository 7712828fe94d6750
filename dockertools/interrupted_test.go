package dockertools_test

import (
	"fmt"
	"net/http"
	"testing"

	"podagent/dockertools"
)

func TestInterrupted(t *testing.T) {
	sent := func(signal int) http.HandlerFunc {
		return reply(http.StatusOK, fmt.Sprintf(`{"Type":"container","Action":"kill","Actor":{"ID":%q,"Attributes":{"signal":"%d"}}}`+"\n", appID, signal))
	}
	none, closed := reply(http.StatusOK, ""), refuse(http.StatusForbidden, "no events here")
	// The container has ended at 04:00:30.
	for name, test := range map[string]struct {
		events     http.HandlerFunc
		stopSignal string
		// sandboxEnd is empty while that runs.
		sandboxEnd  string
		sandboxCode int
		want        bool
	}{
		"it has finished":                     {none, "", "", 0, false},
		"SIGTERM":                             {sent(15), "", "", 0, true},
		"SIGHUP":                              {sent(1), "", "", 0, false},
		"its own stop signal":                 {sent(28), "SIGWINCH", "", 0, true},
		"that by number":                      {sent(10), "10", "", 0, true},
		"a real-time one":                     {sent(37), "SIGRTMIN+3", "", 0, true},
		"SIGHUP beside its own":               {sent(1), "QUIT", "", 0, false},
		"the sandbox was signalled before":    {none, "", "04:00:21", 0, true},
		"the sandbox was signalled after":     {none, "", "04:00:31", 0, true},
		"the engine was stopped much later":   {none, "", "04:05:00", 0, false},
		"the agent has ended the sandbox":     {none, "", "04:00:31", 137, false},
		"no events, and it has finished":      {closed, "", "", 0, false},
		"no events, and the sandbox has told": {closed, "", "04:00:31", 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			m, runtime := newMock(t, dockertools.Options{})
			exited := func(at string, code int) []string {
				return []string{`"running"`, `"exited"`, "0001-01-01T00:00:00Z", "2026-01-02T" + at + "Z", `"ExitCode": 0`, fmt.Sprintf(`"ExitCode": %d`, code)}
			}
			m.on("GET /events", test.events)
			m.on(route("GET", appID, "/json"), m.fixture("inspect-app.json", append(exited("04:00:30", 0), `"Config": {`, fmt.Sprintf(`"Config": {"StopSignal": %q,`, test.stopSignal))...))
			if test.sandboxEnd != "" {
				m.on(route("GET", sandboxID, "/json"), m.fixture("inspect-sandbox.json", exited(test.sandboxEnd, test.sandboxCode)...))
			}
			if got, err := runtime.Interrupted(t.Context(), appID); got != test.want || err != nil {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

func TestAnEngineThatIsStoppingDoesNotVouchForAnExit(t *testing.T) {
	m, runtime := newMock(t, dockertools.Options{})
	m.on("GET /events", func(http.ResponseWriter, *http.Request) {
		_ = m.listener.Close()
		panic(http.ErrAbortHandler)
	})
	if got, err := runtime.Interrupted(t.Context(), appID); err == nil {
		t.Errorf("got %v, and no error", got)
	}
}
