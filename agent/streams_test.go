package agent_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container"
)

type duplex struct {
	io.Reader
	io.Writer
}

func (w *world) found(name string) *agent.Pod {
	w.Helper()
	found, ok := w.FindPod("default", name)
	if !ok {
		w.Fatalf("no pod %s", name)
	}
	return found
}

func TestStreamsReachTheLatestRun(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("web", `containers: [
			{name: server, image: "app:1", args: [tcp-echo, ":7000"]},
			{name: shell, image: "app:1", args: [relay], stdin: true, stdinOnce: true}]`))
		w.exit("web", "shell", 1)
		w.pass(time.Minute)
		web := w.found("web")
		var output strings.Builder
		saying := func(text string) container.Streams {
			return container.Streams{Stdin: strings.NewReader(text), Stdout: &output}
		}

		err := w.ExecStream(w.Context(), web, "shell", []string{"/demo", "relay", "--", "exit", "3"}, saying("exec\n"))
		if exit, ok := errors.AsType[*container.ExitError](err); !ok || exit.Code != 3 {
			w.Errorf("got %v, want code 3", err)
		}
		w.must(w.Attach(w.Context(), web, "shell", saying("attach\n")))
		w.must(w.PortForward(w.Context(), web, 7000, duplex{strings.NewReader("port\n"), &output}))
		if want := "exec\nattach\nport\nbye\n"; output.String() != want {
			w.Errorf("got %q, want %q", &output, want)
		}
	})
}

func TestStreamsSayWhatDoesNotRun(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("waiting", "absent:1") + pod("done", `restartPolicy: Never, containers: [{name: c, image: "app:1", args: [exit, "0"]}]`))
		w.pass(time.Minute)
		expect := func(err, class error, text string) {
			w.Helper()
			if !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
				w.Errorf("got %v, want %v with %q", err, class, text)
			}
		}
		for _, test := range []struct {
			pod, container, text string
			class                error
		}{
			{"waiting", "c", "absent:1", container.ErrNotRunning},
			{"done", "c", "has finished", container.ErrNotRunning},
			{"done", "other", "it has c", agent.ErrNotFound},
		} {
			expect(w.ExecStream(w.Context(), w.found(test.pod), test.container, []string{"x"}, container.Streams{}), test.class, test.text)
			expect(w.Attach(w.Context(), w.found(test.pod), test.container, container.Streams{}), test.class, test.text)
		}
		expect(w.PortForward(w.Context(), w.found("done"), 80, duplex{}), container.ErrNotRunning, "default/done is not running: it is Succeeded")
	})
}
