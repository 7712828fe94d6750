package container_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent/container"
	"podagent/agent/container/fake"
)

func TestCacheAsksOnlyForWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, runtime := t.Context(), fake.New()
		cache := container.NewCache(runtime)
		sandbox, err := runtime.RunPod(ctx, container.SandboxConfig{Pod: container.PodIdentity{UID: "1", Name: "web"}})
		if err != nil {
			t.Fatal(err)
		}
		get := func(what string, notBefore time.Time, wantState container.State, wantCalls string) {
			t.Helper()
			before := len(runtime.Calls())
			status, err := cache.Get(ctx, "1", notBefore)
			var calls []string
			for _, call := range runtime.Calls()[before:] {
				calls = append(calls, call.Method)
			}
			if err != nil || status.Sandboxes[0].State != wantState || strings.Join(calls, " ") != wantCalls {
				t.Fatalf("%s: %+v, %v after calls %v", what, status, err, calls)
			}
		}
		relist := func(wantChanged int) {
			t.Helper()
			if _, changed, err := cache.Relist(ctx); err != nil || len(changed) != wantChanged {
				t.Fatalf("relist: changed %v, %v", changed, err)
			}
		}
		var anyAge time.Time

		relist(1)
		get("after a relist", anyAge, container.StateRunning, "SandboxStatus")
		get("again", time.Now(), container.StateRunning, "")
		relist(0)
		time.Sleep(time.Second)
		get("forced fresh", time.Now(), container.StateRunning, "ListPods")
		cache.Invalidate("1", sandbox)
		get("after an event", anyAge, container.StateRunning, "ListPods SandboxStatus")

		runtime.FailNext("ListPods", container.ErrUnavailable)
		if _, _, err := cache.Relist(ctx); !errors.Is(err, container.ErrUnavailable) {
			t.Fatalf("relist: %v", err)
		}
		get("after a failed relist", anyAge, container.StateRunning, "")

		// An event that arrives during a read must outlive that read.
		runtime.Intercept(func(context.Context, fake.Call) error {
			runtime.Intercept(nil)
			cache.Invalidate("1")
			return nil
		})
		relist(1)
		get("after an event during a relist", anyAge, container.StateRunning, "ListPods")

		runtime.Exit(sandbox, 1)
		get("unaware", anyAge, container.StateRunning, "")
		relist(1)
		get("repaired", anyAge, container.StateExited, "SandboxStatus")
	})
}

func TestWhatWasListedTooEarlyIsLookedAtAgain(t *testing.T) {
	ctx, runtime := t.Context(), fake.New()
	cache := container.NewCache(runtime)
	if _, err := runtime.RunPod(ctx, container.SandboxConfig{Pod: container.PodIdentity{UID: "1", Name: "web"}}); err != nil {
		t.Fatal(err)
	}
	runtime.FailNext("SandboxStatus", container.ErrNotFound)
	if status, err := cache.Get(ctx, "1", time.Time{}); err != nil || len(status.Sandboxes) != 0 {
		t.Fatalf("got %+v, %v", status, err)
	}
	if _, changed, err := cache.Relist(ctx); err != nil || len(changed) != 1 {
		t.Errorf("relist: changed %v, %v", changed, err)
	}
}
