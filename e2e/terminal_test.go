//go:build e2e

package e2e

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestStdinAndTTY(t *testing.T) {
	n := startNode(t)
	n.post(n.pod("web", spec("restartPolicy: Never", containers(
		demo("open", "read", "stdin: true"),
		demo("terminal", "tty -- sleep", "stdin: true", "tty: true"),
		demo("closed", "tty -- read")))))

	status := n.await("web", "meets the end of its input", func(s corev1.PodStatus) bool { return named(s, "closed").State.Terminated != nil })
	expect(n, "a container with stdin", state(named(status, "open").State), "running")
	n.awaitBody("/containerLogs/web/terminal", "\n")
	expect(n, "with tty", strings.TrimSpace(n.get("/containerLogs/web/terminal")), "tty")
	expect(n, "with neither", n.get("/containerLogs/web/closed"), "notty\nEOF\n")

	attach := exec.CommandContext(t.Context(), "docker", "attach", "--sig-proxy=false", dockerID(named(status, "open")))
	input, err := attach.StdinPipe()
	n.must(err)
	n.must(attach.Start())
	// It ends with the container, or else with the test.
	t.Cleanup(func() { _ = attach.Wait() })
	_, err = io.WriteString(input, "typed\n")
	n.must(err)
	n.awaitBody("/containerLogs/web/open", "typed")
}
