package agent_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
)

func TestResetRerunsOnlyWhatHadNotFinished(t *testing.T) {
	scenario(t, func(w *world) {
		const once = "restartPolicy: Never, containers: [{name: c, image: app:1}]"
		w.post(pod("busy", once) + pod("done", once) +
			pod("web", "initContainers: [{name: side, image: app:1, restartPolicy: Always}], containers: [{name: c, image: app:1}]"))
		w.expect("busy/c done/c web/c web/side", "")
		w.restart(func() {
			// No agent sees this exit, so only the reset can record it.
			w.runtime.Exit(w.running("done", "c").ID, 0)
			w.must(agent.Reset(w.Context(), w.runtime, w.config.RootDir, func(string) {}))
			w.expect("", "busy/c web/c web/side")
			if killed := w.runtime.KilledContainers(); slices.Index(killed, "web/side") < slices.Index(killed, "web/c") {
				w.Errorf("the sidecar was not stopped last: %v", killed)
			}
			if left := w.listing(); len(left) > 0 {
				w.Errorf("left %+v", left)
			}
		})
		w.expect("busy/c web/c web/side", "")
		if phase := w.pod("done").Status.Phase; phase != corev1.PodSucceeded {
			w.Errorf("the finished pod is %s", phase)
		}
	})
}

func TestPingNeedsTheAgentsOwnLoops(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		w.must(w.Ping(w.Context()))
		synctest.Wait()
		w.expect("web/c", "")
		w.halt()
		ctx, cancel := context.WithTimeout(w.Context(), time.Hour)
		defer cancel()
		if err := w.Ping(ctx); !errors.Is(err, context.DeadlineExceeded) {
			w.Errorf("with no loop running, Ping gave %v", err)
		}
	})
}
