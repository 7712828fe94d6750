package agent_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/internal/common/errclass"
)

const (
	twoContainers = "containers: [{name: a, image: app:1}, {name: b, image: app:1}]"
	ignoresTerm   = "args: [ignore-term, --, sleep]"
)

func TestBackOffDoublesToItsCeilingAndResets(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		w.exit("web", "c", 1)
		w.expect("web/c web/c", "")
		for _, seconds := range []int{1, 2, 4, 5, 5} {
			w.exit("web", "c", 1)
			w.pass(time.Duration(seconds)*time.Second - time.Millisecond)
			w.expect("", "")
			w.expectStatus("web", corev1.PodRunning, "CrashLoopBackOff", "exited with code 1")
			w.pass(time.Millisecond)
			w.expect("web/c", "")
		}
		w.pass(time.Minute)
		w.exit("web", "c", 0)
		w.expect("web/c", "")
		if got := w.pod("web").Status.ContainerStatuses[0]; got.RestartCount != 7 || !got.Ready || got.LastTerminationState.Terminated == nil {
			w.Errorf("status: %+v", got)
		}
		if got := len(w.listing()[0].Containers); got != 3 {
			w.Errorf("%d containers are kept; want one running and two dead", got)
		}
	}, func(c *agent.Config) { c.MaxBackoff = 5 * time.Second })
}

func TestFinishedWorkOutlivesPruneAndRestart(t *testing.T) {
	for _, test := range []struct {
		policy string
		code   int32
		phase  corev1.PodPhase
		reason string
	}{
		{"Never", 0, corev1.PodSucceeded, ""},
		{"Never", 3, corev1.PodFailed, "ContainerFailed"},
		{"OnFailure", 0, corev1.PodSucceeded, ""},
	} {
		scenario(t, func(w *world) {
			w.post(pod("job", "restartPolicy: "+test.policy+", containers: [{name: c, image: app:1}]"))
			w.exit("job", "c", test.code)
			if _, held := w.runtime.Running("job", container.SandboxName); held {
				w.Error("a finished pod keeps its sandbox")
			}
			w.restart(func() { w.must(w.runtime.RemovePod(w.Context(), w.listing()[0].Sandboxes[0].ID)) })
			w.pass(time.Hour)
			w.expect("job/c", "")
			w.expectStatus("job", test.phase, test.reason, "")

			w.restartPod("job", false)
			w.expect("job/c", "")
		})
	}
}

func TestLostSandboxIsReplacedWithEveryContainer(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("web", "restartPolicy: OnFailure, "+twoContainers))
		w.expect("web/a web/b", "")
		w.exit("web", container.SandboxName, 137)
		w.expect("web/a web/b", "web/a web/b")
		if found, _ := w.FindPod("default", "web"); found.Sandbox.RestartCount != 1 {
			w.Errorf("sandbox: %+v", found.Sandbox)
		}
	})
}

func TestRelistRepairsLostEvents(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		w.runtime.DropEvents(true)
		w.exit("web", "c", 1)
		w.expect("web/c", "")
		w.pass(agent.DefaultSyncFrequency)
		w.expect("web/c", "")

		w.pass(time.Minute)
		w.exit("web", "c", 1)
		w.runtime.BreakEventStreams()
		w.pass(0)
		w.expect("web/c", "")
	})
}

func TestIdlePodsCostOneListingPerPeriod(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("a", "app:1") + simple("b", "app:1"))
		w.pass(time.Minute + time.Second)
		before := len(w.runtime.Calls())
		w.pass(3 * agent.DefaultSyncFrequency)
		if got, want := w.runtime.Calls()[before:], slices.Repeat([]fake.Call{{Method: "ListPods"}}, 3); !slices.Equal(got, want) {
			w.Errorf("calls: %v; want %v", got, want)
		}
	})
}

func TestOutageIsShownAndStopsNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		w.runtime.Intercept(func(context.Context, fake.Call) error {
			return errclass.Errorf(container.ErrUnavailable, "engine is down")
		})
		w.restart()
		w.post(simple("new", "app:1"))
		w.pass(time.Minute)
		if err := w.Healthy(); !errors.Is(err, container.ErrUnavailable) {
			w.Errorf("health: %v", err)
		}
		w.expectStatus("web", corev1.PodUnknown, "RuntimeUnavailable", "engine is down")
		w.expectStatus("new", corev1.PodPending, "RuntimeUnavailable", "engine is down")

		w.runtime.Intercept(nil)
		w.pass(2 * time.Second)
		w.must(w.Healthy())
		w.expect("new/c web/c", "")
		w.expectStatus("web", corev1.PodRunning, "", "")
	})
}

// hang blocks the calls that match until their context ends.
func hang(w *world, match func(fake.Call) bool) {
	w.runtime.Intercept(func(ctx context.Context, call fake.Call) error {
		if match(call) {
			<-ctx.Done()
		}
		return nil
	})
}

func TestHungListingIsUnhealthy(t *testing.T) {
	scenario(t, func(w *world) {
		hang(w, func(call fake.Call) bool { return call.Method == "ListPods" })
		w.pass(time.Minute)
		if err := w.Healthy(); err == nil || !strings.Contains(err.Error(), "stuck") {
			w.Errorf("health: %v", err)
		}
	})
}

// A cluster puts no pod on the machine until it hears that the listing is over.
func TestEndOfAHungListingIsAChange(t *testing.T) {
	scenario(t, func(w *world) {
		released := make(chan struct{})
		w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
			if call.Method == "ListPods" {
				<-released
			}
			return nil
		})
		w.pass(time.Minute)
		unhealthy, changed := w.Healthy(), w.Changed()
		close(released)
		w.pass(time.Millisecond)
		if unhealthy == nil || w.Healthy() != nil {
			w.Fatalf("health went from %v to %v", unhealthy, w.Healthy())
		}
		select {
		case <-changed:
		default:
			w.Error("the agent is healthy again, and has told nobody")
		}
	})
}

func TestSlowWorkDelaysNothingElse(t *testing.T) {
	scenario(t, func(w *world) {
		hang(w, func(call fake.Call) bool {
			return call.Method == "PullImage" || (call.Method == "RunPod" && call.Pod == "hung")
		})
		w.post(simple("hung", "app:1") + pod("web", "containers: [{name: a, image: slow:1}, {name: b, image: app:1}]"))
		w.expect("web/b", "")
		w.expectStatus("web", corev1.PodPending, "Pulling", `"slow:1"`)
		w.exit("web", "b", 1)
		w.expect("web/b", "")

		outcome, err := w.DeletePod(w.Context(), "default", "web")
		w.must(err)
		if left := w.Wait(w.Context(), outcome); left != nil {
			w.Errorf("a pull holds up the removal: %v", left)
		}
	})
}

func TestGracefulStopDelaysNoSibling(t *testing.T) {
	scenario(t, func(w *world) {
		stubborn := func(image string) string {
			return pod("web", "terminationGracePeriodSeconds: 20, containers: [{name: a, image: "+image+", args: [ignore-term, --, sleep]}, {name: b, image: app:1}]")
		}
		w.post(stubborn("app:1"))
		w.post(stubborn("app:2"))
		w.exit("web", "b", 1)
		w.pass(20*time.Second - time.Millisecond)
		w.expect("web/a web/b web/b", "")
		w.pass(time.Millisecond)
		w.expect("web/a", "web/a")
	})
}

func TestRefusedStepsAreRetriedAndLeaveNothing(t *testing.T) {
	for _, method := range []string{"RunPod", "CreateContainer", "StartContainer", "ImageStatus", "ListPods", "ContainerStatus"} {
		scenario(t, func(w *world) {
			for range 3 {
				w.runtime.FailNext(method, errors.New("refused"))
			}
			w.post(simple("web", "app:1"))
			if got := w.pod("web").Status; !strings.Contains(got.Message, "refused") {
				w.Errorf("%s: the failure is not shown: %+v", method, got)
			}
			w.pass(time.Minute)
			w.expect("web/c", "")
			if got := w.listing()[0]; len(got.Containers) != 1 || len(got.Sandboxes) != 1 {
				w.Errorf("%s: left %+v", method, got)
			}
		})
	}
}

// commands records what is run in containers, and fails what is listed in failing.
type commands struct {
	mu      sync.Mutex
	ran     []string
	failing map[string]error
}

func recordCommands(w *world) *commands {
	c := &commands{failing: map[string]error{}}
	w.runtime.OnExec(func(ctx context.Context, _ container.ID, command []string) ([]byte, error) {
		c.mu.Lock()
		c.ran = append(c.ran, command[0])
		err := c.failing[command[0]]
		c.mu.Unlock()
		if command[0] == "hang" {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return nil, err
	})
	return c
}

func (c *commands) fail(command string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failing[command] = err
}

func (c *commands) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.ran, " ")
}

func TestLivenessRestartsOnlyOnTheContainersFault(t *testing.T) {
	scenario(t, func(w *world) {
		execs := recordCommands(w)
		execs.fail("check", errclass.Errorf(container.ErrUnavailable, "engine is busy"))
		w.post(pod("web", "restartPolicy: OnFailure, containers: [{name: c, image: app:1, "+
			"livenessProbe: {exec: {command: [check]}, initialDelaySeconds: 5, periodSeconds: 10, failureThreshold: 2}}]"))
		w.pass(4 * time.Second)
		if execs.String() != "" {
			w.Errorf("probed before the initial delay: %s", execs)
		}
		w.pass(56 * time.Second)
		w.expect("web/c", "")
		w.expectEvent("ProbeSkipped", "engine is busy")

		execs.fail("check", &container.ExitError{Code: 1, Output: []byte("no database")})
		w.pass(10 * time.Second)
		w.expect("", "")
		// It exits with 0 when it is stopped, which must not pass for success.
		w.pass(6 * time.Second)
		w.expect("web/c", "web/c")
		w.expectEvent("Unhealthy", "no database")
	})
}

func TestHooks(t *testing.T) {
	hooked := func(image, postStart, preStop string) string {
		return pod("web", "containers: [{name: a, image: "+image+", lifecycle: {postStart: {exec: {command: ["+postStart+
			"]}}, preStop: {exec: {command: ["+preStop+"]}}}}, {name: b, image: app:1}]")
	}
	t.Run("a container stops with the hook it started with", func(t *testing.T) {
		scenario(t, func(w *world) {
			execs := recordCommands(w)
			w.post(hooked("app:1", "start1", "stop1"))
			w.restart()
			w.post(hooked("app:2", "start2", "stop2"))
			w.send(agent.Delete, hooked("app:2", "x", "x"))
			if got, want := execs.String(), "start1 stop1 start2 stop2"; got != want {
				w.Errorf("ran %q; want %q", got, want)
			}
		})
	})
	t.Run("postStart holds back readiness and later containers until an edit", func(t *testing.T) {
		scenario(t, func(w *world) {
			recordCommands(w)
			w.post(hooked("app:1", "hang", "stop"))
			w.expect("web/a", "")
			w.expectStatus("web", corev1.PodPending, "ContainerCreating", "postStart")
			w.post(hooked("app:1", "start", "stop"))
			w.expect("web/a web/b", "web/a")
		})
	})
	t.Run("a failed postStart is a crash", func(t *testing.T) {
		scenario(t, func(w *world) {
			recordCommands(w).fail("start", &container.ExitError{Code: 1})
			w.post(hooked("app:1", "start", "stop"))
			w.pass(1500 * time.Millisecond)
			w.expectStatus("web", corev1.PodRunning, "CrashLoopBackOff", "postStart hook failed")
			w.expectEvent("FailedPostStartHook", "postStart hook failed")
			w.expectEvent("BackOff", "restarting after")
		})
	})
	t.Run("a postStart that was cut off or could not be run is run again", func(t *testing.T) {
		scenario(t, func(w *world) {
			execs := recordCommands(w)
			w.runtime.FailNext("Exec", container.ErrUnavailable)
			w.post(hooked("app:1", "hang", "stop"))
			w.pass(time.Minute)
			w.restart()
			w.expect("web/a", "")
			if got := execs.String(); got != "hang hang" || w.pod("web").Status.ContainerStatuses[0].Ready {
				w.Errorf("ran %q; status %+v", got, w.pod("web").Status)
			}
		})
	})
	t.Run("a job that ends during its postStart has not failed", func(t *testing.T) {
		scenario(t, func(w *world) {
			recordCommands(w).fail("start", &container.ExitError{Code: 137})
			w.runtime.DropEvents(true)
			w.post(pod("job", "restartPolicy: OnFailure, containers: [{name: c, image: app:1, lifecycle: {postStart: {exec: {command: [start]}}}}]"))
			w.exit("job", "c", 0)
			w.pass(time.Minute)
			w.expect("job/c", "")
			w.expectStatus("job", corev1.PodSucceeded, "", "")
		})
	})
	t.Run("postStart does not hold up a new sandbox", func(t *testing.T) {
		scenario(t, func(w *world) {
			recordCommands(w)
			for _, hostname := range []string{"first", "second"} {
				w.post(pod("web", "hostname: "+hostname+", containers: [{name: a, image: app:1}, {name: b, image: app:1, lifecycle: {postStart: {exec: {command: [hang]}}}}]"))
			}
			w.expect("web/a web/a web/b web/b", "web/a web/b")
		})
	})
	t.Run("preStop is cut off by the grace period", func(t *testing.T) {
		scenario(t, func(w *world) {
			recordCommands(w)
			w.post(hooked("app:1", "start", "hang"))
			w.send(agent.Delete, hooked("app:1", "start", "hang"))
			w.pass(29 * time.Second)
			w.expect("web/a web/b", "web/b")
			w.expectStatus("web", corev1.PodRunning, "Terminating", "")
			w.pass(time.Second)
			w.expect("", "web/a")
		})
	})
}

func TestWait(t *testing.T) {
	scenario(t, func(w *world) {
		wait := func(body string) (reasons []string, took time.Duration) {
			ctx, cancel := context.WithTimeout(w.Context(), 30*time.Second)
			defer cancel()
			began := time.Now()
			for _, unsettled := range w.Wait(ctx, w.post(body)) {
				reasons = append(reasons, unsettled.Object+" "+unsettled.Reason)
			}
			return reasons, time.Since(began)
		}
		once := func(name, code string) string {
			return pod(name, `restartPolicy: Never, containers: [{name: c, image: app:1, args: [exit, "`+code+`"]}]`)
		}
		for _, test := range []struct {
			body, want string
			took       time.Duration
		}{
			{simple("web", "app:1"), "", 500 * time.Millisecond},
			{simple("web", "app:1"), "", 0},
			{once("done", "0"), "", 0},
			{once("failed", "1"), "default/failed ContainerFailed", 0},
			{simple("crashing", "app:1", `args: [exit, "1"]`), "default/crashing CrashLoopBackOff", 30 * time.Second},
			{simple("web", "absent:1"), "default/web ErrImagePull", 30 * time.Second},
		} {
			if got, took := wait(test.body); strings.Join(got, ",") != test.want || took != test.took {
				w.Errorf("%s: %q after %s; want %q after %s", test.body, got, took, test.want, test.took)
			}
		}
	})
}

func TestShortWaitDoesNotBelieveANewContainer(t *testing.T) {
	scenario(t, func(w *world) {
		ctx, cancel := context.WithTimeout(w.Context(), 100*time.Millisecond)
		defer cancel()
		if got := w.Wait(ctx, w.post(simple("web", "app:1"))); len(got) != 1 {
			w.Errorf("unsettled: %v", got)
		}
	})
}

func TestWaitStartedOutlastsASiblingsFailure(t *testing.T) {
	scenario(t, func(w *world) {
		w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
			if call.Method == "RunPod" {
				time.Sleep(time.Second)
			}
			return nil
		})
		w.post(pod("web", "containers: [{name: a, image: app:1}, {name: b, image: absent:1}]"))
		if got := w.WaitStarted(w.Context()); len(got) != 1 || got[0].Reason != "ErrImagePull" {
			w.Errorf("unsettled: %v", got)
		}
		w.expect("web/a", "")
	})
}
