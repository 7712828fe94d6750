//go:build e2e

package dockertools_test

import (
	"context"
	"io"
	"strconv"
	"strings"
	"testing"

	"podagent/agent/container"
	"podagent/dockertools"
	"podagent/internal/testkit"
)

type duplex struct {
	io.Reader
	io.Writer
}

func TestCancelledStreamKillsItsCommand(t *testing.T) {
	a := newAgent(t, dockertools.Options{})
	id := a.start(a.runPod(), container.Config{Args: []string{"sleep"}})
	runs := func() bool {
		processes, err := a.Exec(t.Context(), id, []string{"/demo", "ps"}, 4096)
		must(t, err)
		return strings.Contains(string(processes), "/never")
	}
	for _, tty := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() {
			result <- a.ExecStream(ctx, id, []string{"/demo", "await", "/never"}, container.Streams{TTY: tty})
		}()
		testkit.Eventually(t, "the command runs", runs)
		cancel()
		wantError(t, <-result, context.Canceled)
		testkit.Eventually(t, "the command is gone", func() bool { return !runs() })
	}
}

func TestDockersDetachKeysReachTheCommand(t *testing.T) {
	a := newAgent(t, dockertools.Options{})
	id := a.start(a.runPod(), container.Config{Args: []string{"sleep"}})
	var output strings.Builder
	streams := container.Streams{Stdin: strings.NewReader("a\x10\x11b\n"), Stdout: &output, TTY: true}
	must(t, a.ExecStream(t.Context(), id, []string{"/demo", "read"}, streams))
	// The terminal takes Ctrl-Q for itself.
	if !strings.Contains(output.String(), "a\x10b\r\n") {
		t.Errorf("got %q", &output)
	}
}

func TestPortForwardOnTheHostsNetwork(t *testing.T) {
	a := newAgent(t, dockertools.Options{})
	config, port := webSandbox, testkit.FreePort(t)
	config.Namespaces.HostNetwork = true
	sandbox, err := a.RunPod(t.Context(), config)
	must(t, err)
	a.start(sandbox, container.Config{Args: []string{"tcp-echo", "127.0.0.1:" + strconv.Itoa(port)}, Namespaces: config.Namespaces})
	var output strings.Builder
	testkit.Eventually(t, "the server answers", func() bool {
		return a.PortForward(t.Context(), sandbox, int32(port), duplex{strings.NewReader("hi\n"), &output}) == nil
	})
	if output.String() != "hi\nbye\n" {
		t.Errorf("got %q", &output)
	}
}
