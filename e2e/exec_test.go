//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestCommandsThatRunOutOfTimeLeaveNoZombies(t *testing.T) {
	n := startNode(t)
	probe := func(kind, words string) string {
		return kind + "Probe: {" + execs(words) + ", " + outlastsAStart + ", periodSeconds: 1, failureThreshold: 1000}"
	}
	// It starts children for ever, as does its child.
	const hangs = "repeat repeat await /tmp/never"
	n.Post(n.pod("p", spec(containers(
		demo("plain", "sleep", probe("readiness", hangs)),
		demo("replaced", "sleep", probe("readiness", "become "+hangs)),
		demo("twins", "sleep", probe("readiness", hangs), probe("liveness", hangs))))))
	for _, name := range []string{"plain", "replaced", "twins"} {
		n.awaitRunning("p", name)
	}
	for _, name := range []string{"plain", "replaced", "twins"} {
		n.Eventually(name+" has timed out twice", func() bool {
			return slices.ContainsFunc(decode[corev1.EventList](n, n.Get("/events")).Items, func(event corev1.Event) bool {
				return strings.Contains(event.InvolvedObject.FieldPath, name) && strings.Contains(event.Message, "timed out") && event.Count >= 2
			})
		})
		// A zombie has no command line. One that its parent is about to collect is gone the next time.
		n.Eventually(name+" has no zombie, and only its latest probes", func() bool {
			lines := strings.Split(n.run("p/"+name, "ps"), "\n")
			return len(lines) <= 2+2*3 && !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(line, " ") }) &&
				strings.Count(strings.Join(lines, "\n"), "/tmp/never") <= 3*strings.Count(strings.Join(lines, "\n"), "repeat repeat")
		})
	}
}
