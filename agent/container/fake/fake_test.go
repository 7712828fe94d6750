package fake_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent/container"
	"podagent/agent/container/contract"
	"podagent/agent/container/fake"
)

func TestContract(t *testing.T) {
	contract.Run(t, func(*testing.T) contract.Harness {
		runtime := fake.New()
		runtime.AddImage("demo:1")
		runtime.SlowSandboxes(time.Millisecond)
		return contract.Harness{
			Runtime: runtime,
			Other:   runtime.OtherAgent(),
			Image:   "demo:1",
			Publish: func(*testing.T) (present, absent string) {
				runtime.PublishImage("remote:1")
				return "remote:1", "remote:2"
			},
			PublishPrivate: func(*testing.T) (string, container.Login) {
				login := container.Login{Username: "reader", Password: "secret"}
				runtime.PublishImage("private:1")
				runtime.RequireLogin("private:1", login)
				return "private:1", login
			},
			WithUser: func(_ *testing.T, user string) string {
				runtime.AddImage("as:" + user)
				runtime.SetImageUser("as:"+user, user)
				return "as:" + user
			},
			Impersonate: func(*testing.T, container.ID) (string, container.ID) {
				runtime.AddImage("marked:1")
				runtime.AddNeighbour(container.Neighbour{ID: "impostor", Name: "impostor"})
				return "marked:1", "impostor"
			},
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startApp runs the container web/app.
func startApp(t *testing.T, runtime *fake.Runtime, args ...string) (sandbox, id container.ID) {
	t.Helper()
	pod := container.PodIdentity{UID: "1", Name: "web"}
	sandbox, err := runtime.RunPod(t.Context(), container.SandboxConfig{Pod: pod, Hostname: "host"})
	must(t, err)
	id, err = runtime.CreateContainer(t.Context(), sandbox, container.Config{
		Pod: pod, Meta: container.Meta{Name: "app"}, ImageID: runtime.AddImage("demo"), Args: args,
	})
	must(t, err)
	must(t, runtime.StartContainer(t.Context(), id))
	return sandbox, id
}

func TestRecordsInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime := fake.New()
		sandbox, id := startApp(t, runtime, "ignore-term", "--", "sleep")
		if status, _ := runtime.Running("web", "app"); status.ID != id {
			t.Errorf("running: %+v", status)
		}
		if runtime.SandboxConfig(sandbox).Hostname != "host" || runtime.Config(id).Args[0] != "ignore-term" {
			t.Error("the configurations were not kept")
		}

		began := time.Now()
		must(t, runtime.KillContainer(t.Context(), id, time.Hour))
		if took := time.Since(began); took != time.Hour {
			t.Errorf("the kill took %v", took)
		}
		must(t, runtime.KillPod(t.Context(), sandbox))

		got := slices.Concat(runtime.StartedPods(), runtime.StartedContainers(), runtime.KilledContainers(), runtime.KilledPods())
		if want := []string{"web", "web/app", "web/app", "web"}; !slices.Equal(got, want) {
			t.Errorf("records: got %q, want %q", got, want)
		}
		if !slices.Contains(runtime.Calls(), fake.Call{Method: "KillContainer", Pod: "web", Name: "app"}) {
			t.Errorf("calls: %+v", runtime.Calls())
		}
	})
}

func TestInjectedFaults(t *testing.T) {
	runtime, injected := fake.New(), errors.New("injected")
	_, id := startApp(t, runtime)

	runtime.FailNext("KillContainer", injected)
	if err := runtime.KillContainer(t.Context(), id, 0); !errors.Is(err, injected) {
		t.Errorf("FailNext: %v", err)
	}
	runtime.Intercept(func(_ context.Context, call fake.Call) error {
		if _, running := runtime.Running(call.Pod, call.Name); running {
			return injected
		}
		return nil
	})
	if err := runtime.KillContainer(t.Context(), id, 0); !errors.Is(err, injected) {
		t.Errorf("Intercept: %v", err)
	}
	runtime.Intercept(nil)
	runtime.OnExec(func(context.Context, container.ID, []string) ([]byte, error) { return []byte("long"), injected })
	if output, err := runtime.Exec(t.Context(), id, []string{"x"}, 2); string(output) != "lo" || !errors.Is(err, injected) {
		t.Errorf("OnExec: %q, %v", output, err)
	}
	must(t, runtime.KillContainer(t.Context(), id, 0))
}

func TestEventFaults(t *testing.T) {
	runtime := fake.New()
	sandbox, id := startApp(t, runtime)
	stream, err := runtime.Events(t.Context())
	must(t, err)

	runtime.DropEvents(true)
	runtime.Exit(id, 1)
	runtime.DropEvents(false)
	runtime.Exit(sandbox, 1)
	if event, err := stream.Next(); event.ID != sandbox || err != nil {
		t.Errorf("got %+v, %v; want the sandbox's event", event, err)
	}
	runtime.BreakEventStreams()
	if _, err := stream.Next(); !errors.Is(err, container.ErrUnavailable) {
		t.Errorf("broken stream: %v", err)
	}
}

func TestMovedTagKeepsOldImage(t *testing.T) {
	runtime := fake.New()
	old, current := runtime.AddImage("app"), runtime.AddImage("app:latest")
	if image, err := runtime.ImageStatus(t.Context(), "app"); image.ID != current || old == current {
		t.Errorf("by tag: %+v, %v", image, err)
	}
	if image, err := runtime.ImageStatus(t.Context(), old); err != nil || len(image.Tags) != 0 {
		t.Errorf("by its old ID: %+v, %v", image, err)
	}
}
