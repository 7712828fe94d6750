package agent_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
)

const (
	twoInits = "initContainers: [{name: i1, image: app:1}, {name: i2, image: app:1}], containers: [{name: c, image: app:1}]"
	sidecar  = "image: app:1, restartPolicy: Always"
)

func (w *world) expectCondition(name string, kind corev1.PodConditionType, want corev1.ConditionStatus) {
	w.Helper()
	for _, condition := range w.pod(name).Status.Conditions {
		if condition.Type == kind && condition.Status == want {
			return
		}
	}
	w.Fatalf("%s is not %s: %+v", kind, want, w.pod(name).Status.Conditions)
}

func (w *world) initialise() {
	w.Helper()
	w.exit("web", "i1", 0)
	w.exit("web", "i2", 0)
}

func TestInitContainersRunInOrderInEachSandbox(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("web", twoInits))
		w.expect("web/i1", "")
		w.expectStatus("web", corev1.PodPending, "PodInitializing", "init container i1")
		w.exit("web", "i1", 0)
		w.exit("web", "i2", 1)
		w.exit("web", "i2", 1)
		w.expect("web/i2 web/i2", "")
		w.expectStatus("web", corev1.PodPending, "CrashLoopBackOff", "init container i2: exited with code 1")
		w.expectCondition("web", corev1.PodInitialized, corev1.ConditionFalse)
		if got := w.pod("web").Status.ContainerStatuses[0].State.Waiting.Reason; got != "PodInitializing" {
			w.Errorf("the main container waits for %s", got)
		}

		w.pass(time.Second)
		w.exit("web", "i2", 0)
		w.restart()
		w.exit("web", "c", 1)
		w.expect("web/c web/c web/i2", "")
		w.expectStatus("web", corev1.PodRunning, "", "")
		w.expectCondition("web", corev1.PodInitialized, corev1.ConditionTrue)

		w.exit("web", container.SandboxName, 137)
		w.pass(time.Minute)
		w.expect("web/i1", "web/c")
		w.expectStatus("web", corev1.PodPending, "PodInitializing", "i1")
		w.initialise()
		w.expect("web/c web/i2", "")
	})
}

func TestFailedInitContainerFailsAPodThatNeverRestarts(t *testing.T) {
	scenario(t, func(w *world) {
		outcome := w.post(pod("web", "restartPolicy: Never, "+twoInits))
		w.exit("web", "i1", 3)
		w.restart()
		if got := w.Wait(w.Context(), outcome); len(got) != 1 {
			w.Errorf("unsettled: %v", got)
		}
		w.expect("web/i1", "")
		w.expectStatus("web", corev1.PodFailed, "ContainerFailed", "init container i1: exited with code 3")
	})
}

func TestEditedInitContainerRunsAgainAlone(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("web", twoInits))
		w.initialise()
		w.expect("web/c web/i1 web/i2", "")

		w.post(pod("web", strings.Replace(twoInits, "app:1", "app:2", 1)))
		w.exit("web", "c", 1)
		w.expect("web/c web/i1", "")
		w.expectCondition("web", corev1.PodReady, corev1.ConditionTrue)
		w.expectStatus("web", corev1.PodRunning, "PodInitializing", "i1")
		w.exit("web", "i1", 0)

		// An edited main container serves until the init containers are done.
		w.post(pod("web", strings.ReplaceAll(twoInits, "app:1", "app:2")))
		w.expect("web/i2", "")
		w.exit("web", "i2", 0)
		w.expect("web/c", "web/c")

		w.restartPod("web", false)
		w.expect("web/i1", "web/c")
		w.initialise()
		w.expect("web/c web/i2", "")
	})
}

func TestSidecarsStartFirstAndStopLast(t *testing.T) {
	scenario(t, func(w *world) {
		execs := recordCommands(w)
		execs.fail("up", &container.ExitError{Code: 1})
		body := pod("web", "terminationGracePeriodSeconds: 10, initContainers: [{name: s1, "+sidecar+", "+ignoresTerm+
			", startupProbe: {exec: {command: [up]}, periodSeconds: 1, failureThreshold: 99}}, {name: s2, "+sidecar+"}], containers: [{name: c, image: app:1, "+ignoresTerm+"}]")
		w.post(body)
		w.pass(10 * time.Second)
		w.expect("web/s1", "")
		w.expectStatus("web", corev1.PodPending, "StartupProbeFailing", "sidecar s1")
		execs.fail("up", nil)
		w.pass(time.Second)
		w.expect("web/c web/s2", "")

		execs.fail("up", &container.ExitError{Code: 1})
		w.exit("web", "s1", 0)
		w.exit("web", "c", 1)
		w.expect("web/c web/s1", "")
		w.expectCondition("web", corev1.PodReady, corev1.ConditionFalse)

		w.send(agent.Delete, body)
		w.pass(12 * time.Second)
		if got := fmt.Sprint(w.runtime.KilledContainers()); got != "[web/c web/s2 web/s1]" {
			w.Errorf("stopped in the order %s", got)
		}
	})
}

func TestSidecarEndsWithItsJob(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("job", "restartPolicy: Never, initContainers: [{name: s, "+sidecar+", "+ignoresTerm+"}], containers: [{name: c, image: app:1}]"))
		w.exit("job", "s", 1)
		w.exit("job", "c", 0)
		w.pass(30 * time.Second)
		w.restart()
		w.expect("job/c job/s job/s", "job/s")
		w.expectStatus("job", corev1.PodSucceeded, "", "")
	})
}

func TestDeadline(t *testing.T) {
	scenario(t, func(w *world) {
		limited := func(name string) string {
			return pod(name, "activeDeadlineSeconds: 60, restartPolicy: OnFailure, containers: [{name: c, image: app:1}]")
		}
		w.post(limited("slow") + limited("quick"))
		w.exit("quick", "c", 0)
		w.pass(59 * time.Second)
		w.restart()
		w.expect("quick/c slow/c", "")
		w.pass(time.Second)
		w.restart()
		w.expect("", "slow/c")
		w.expectStatus("slow", corev1.PodFailed, "DeadlineExceeded", "")
		w.expectStatus("quick", corev1.PodSucceeded, "", "")

		w.restartPod("slow", false)
		w.pass(59 * time.Second)
		w.expect("slow/c", "")
	})
}

func TestReadinessFollowsItsThresholdsAndOutlastsTheAgent(t *testing.T) {
	scenario(t, func(w *world) {
		execs, failure := recordCommands(w), &container.ExitError{Code: 1, Output: []byte("warming up")}
		execs.fail("ready", failure)
		w.post(simple("web", "app:1", "readinessProbe: {exec: {command: [ready]}, periodSeconds: 10, successThreshold: 2, failureThreshold: 2}"))
		w.pass(time.Second)
		w.expectStatus("web", corev1.PodRunning, "ReadinessProbeFailing", "warming up")
		execs.fail("ready", nil)
		w.pass(10 * time.Second)
		w.expectCondition("web", corev1.PodReady, corev1.ConditionFalse)
		w.pass(2 * time.Second)
		w.expectCondition("web", corev1.PodReady, corev1.ConditionTrue)

		execs.fail("ready", failure)
		w.restart()
		w.pass(9 * time.Second)
		w.expectCondition("web", corev1.PodReady, corev1.ConditionTrue)
		w.pass(time.Second)
		w.expectCondition("web", corev1.PodReady, corev1.ConditionFalse)
		w.pass(time.Hour)
		w.expect("web/c", "")
	})
}

func TestStartupProbeShieldsFromLivenessUntilItFails(t *testing.T) {
	scenario(t, func(w *world) {
		execs := recordCommands(w)
		execs.fail("up", &container.ExitError{Code: 1})
		w.post(simple("web", "app:1", "startupProbe: {exec: {command: [up]}, periodSeconds: 5}, livenessProbe: {exec: {command: [alive]}, periodSeconds: 1}"))
		w.pass(11 * time.Second)
		w.expect("web/c", "")
		w.pass(time.Second)
		w.expect("web/c", "web/c")
		if got := execs.String(); got != "up up up" {
			w.Errorf("ran %q", got)
		}
	})
}

func TestSleepHookDelaysTheStop(t *testing.T) {
	scenario(t, func(w *world) {
		body := simple("web", "app:1", "lifecycle: {preStop: {sleep: {seconds: 5}}}")
		w.post(body)
		w.send(agent.Delete, body)
		w.pass(4 * time.Second)
		w.expect("web/c", "")
		w.pass(time.Second)
		w.expect("", "web/c")
	})
}

func TestContainerThatWaitsForAnInitContainerIsStillLookedAfter(t *testing.T) {
	scenario(t, func(w *world) {
		execs := recordCommands(w)
		const reads = "image: app:1, envFrom: [{configMapRef: {name: app}}]"
		w.post(configMap("app", "a: 1") + pod("web", "initContainers: [{name: i, "+reads+"}], containers: [{name: c, "+reads+", readinessProbe: {exec: {command: [ready]}}}]"))
		w.exit("web", "i", 0)
		w.post(configMap("app", "a: 2"))
		w.restart()
		execs.fail("ready", &container.ExitError{Code: 1})
		w.pass(time.Minute)
		w.expect("web/c web/i web/i", "")
		w.expectCondition("web", corev1.PodReady, corev1.ConditionFalse)
		w.exit("web", "c", 1)
		w.expect("web/c", "")
	})
}

func TestCrashingSidecarHoldsUpNoEdit(t *testing.T) {
	scenario(t, func(w *world) {
		const members = "initContainers: [{name: s, " + sidecar + "}], containers: [{name: c, image: app:%d}]"
		w.post(pod("web", fmt.Sprintf(members, 1)))
		w.exit("web", "s", 1)
		w.exit("web", "s", 1)
		w.post(pod("web", fmt.Sprintf(members, 2)))
		w.expect("web/c web/c web/s web/s", "web/c")
	})
}

func TestSucceededPodRunsAgainOnlyForAnEditOfItsContainer(t *testing.T) {
	scenario(t, func(w *world) {
		job := func(members, image string) string {
			return pod("job", members+"activeDeadlineSeconds: 60, restartPolicy: Never, containers: [{name: c, image: "+image+", envFrom: [{configMapRef: {name: app}}]}]")
		}
		w.post(configMap("app", "a: 1") + job("", "app:1"))
		w.exit("job", "c", 0)
		w.pass(time.Hour)
		w.restart()
		w.post(configMap("app", "a: 2") + job("initContainers: [{name: i, image: app:1}], ", "app:1"))
		w.expect("job/c", "")
		w.expectStatus("job", corev1.PodSucceeded, "", "")

		w.pass(time.Hour)
		w.post(job("", "app:2"))
		w.pass(59 * time.Second)
		w.expect("job/c", "")
		w.pass(time.Hour)
		w.restartPod("job", true)
		w.expect("job/c", "job/c")
	})
}
