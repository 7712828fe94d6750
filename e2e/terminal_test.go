//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestStdinAndTTY(t *testing.T) {
	n := startNode(t)
	n.Post(n.pod("web", spec("restartPolicy: Never", containers(
		demo("open", "read", "stdin: true"),
		demo("terminal", "tty -- sleep", "stdin: true", "tty: true"),
		demo("closed", "tty -- read")))))

	status := n.Await("web", "meets the end of its input", func(s corev1.PodStatus) bool { return named(s, "closed").State.Terminated != nil })
	expect(n, "a container with stdin", state(named(status, "open").State), "running")
	n.AwaitBody("/containerLogs/web/terminal", "\n")
	expect(n, "with tty", strings.TrimSpace(n.Get("/containerLogs/web/terminal")), "tty")
	expect(n, "with neither", n.Get("/containerLogs/web/closed"), "notty\nEOF\n")

	n.engine.typeInto(instanceID(named(status, "open")), "typed\n")
	n.AwaitBody("/containerLogs/web/open", "typed")
}
