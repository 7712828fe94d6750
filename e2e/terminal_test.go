//go:build e2e

package e2e

import (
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

	n.engine.typeInto(instanceID(named(status, "open")), "typed\n")
	n.awaitBody("/containerLogs/web/open", "typed")
}
