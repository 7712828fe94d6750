package agent_test

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container/fake"
)

const stuckNetwork = "failed to destroy network"

func (w *world) failSandboxRemovals() {
	w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
		if call.Method == "RemovePod" {
			return errors.New(stuckNetwork)
		}
		return nil
	})
}

func TestARemovalThatKeepsFailingShowsItsCause(t *testing.T) {
	scenario(t, func(w *world) {
		body := pod("web, uid: fixed", "containers: [{name: c, image: app:1}]")
		w.post(body)
		w.failSandboxRemovals()
		w.send(agent.Delete, body)
		w.pass(time.Minute)
		w.expectStatus("web", corev1.PodSucceeded, "Terminating", stuckNetwork)
		w.expectEvent("RemoveError", stuckNetwork)

		// The pod that waits for it hides it, also when the failure comes second.
		w.post(body)
		w.expectStatus("web", corev1.PodPending, "WaitingForRemoval", stuckNetwork)
		w.restart()
		w.pass(time.Second)
		w.expectStatus("web", corev1.PodPending, "WaitingForRemoval", stuckNetwork)
		w.runtime.Intercept(nil)
		w.pass(time.Minute)
		w.running("web", "c")
	})
}

func TestAWorkloadSaysWhyItsOldPodStays(t *testing.T) {
	for kind, fields := range map[string]string{"StatefulSet": "serviceName: web", "Deployment": "strategy: {type: Recreate}"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(w *world) {
				declare := workloadOf(kind, fields, "replicas: 1")
				w.post(declare("", "image: app:1"))
				w.pass(time.Minute)
				w.failSandboxRemovals()
				w.post(declare("", "image: app:2"))
				w.pass(time.Minute)
				w.expectWorkload("web", "Progressing", 0, stuckNetwork)
			})
		})
	}
}
