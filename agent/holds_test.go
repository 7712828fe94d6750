package agent_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/internal/network/fakenet"
)

// forgetful is a runtime that deletes an image when a build takes its tag, unless it is held.
type forgetful struct {
	*fakenet.Runtime
	mu   sync.Mutex
	held []string
}

func (f *forgetful) install(c *agent.Config) { f.Runtime, c.Runtime = machineOf(c), f }

func (f *forgetful) HoldImages(_ context.Context, ids []string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.held = append(f.held, ids...)
	return nil
}

func (f *forgetful) ReleaseImages(_ context.Context, keep []string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.held = slices.DeleteFunc(f.held, func(id string) bool { return !slices.Contains(keep, id) })
	return nil
}

func (f *forgetful) holds(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Contains(f.held, id)
}

func (f *forgetful) rebuild(w *world, ref string) (old string) {
	image, err := f.ImageStatus(w.Context(), ref)
	w.must(err)
	if f.AddImage(ref); !f.holds(image.ID) {
		f.DeleteImage(image.ID)
	}
	return image.ID
}

func (w *world) expectImage(pod, want string) {
	w.Helper()
	if got := w.running(pod, "c").ImageID; got != want {
		w.Fatalf("%s runs %s, want %s", pod, got, want)
	}
}

func expectSpareHoldsGo(w *world, engine *forgetful, reset func() error) {
	w.post(simple("p", "app:1"))
	w.post(simple("q", "app:2"))
	pinned, tagged := engine.rebuild(w, "app:1"), w.running("q", "c").ImageID
	w.restart(func() {
		if w.must(reset()); !engine.holds(pinned) || engine.holds(tagged) {
			w.Errorf("held: %v; want only %s, which has no other name", engine.held, pinned)
		}
	})
	w.expectImage("p", pinned)
}

func TestPinnedImagesOutlastARebuildOfTheirTag(t *testing.T) {
	for name, test := range map[string]func(w *world, engine *forgetful){
		"a crash": func(w *world, engine *forgetful) {
			w.post(simple("p", "app:1"))
			pinned := engine.rebuild(w, "app:1")
			w.restart()
			w.exit("p", "c", 1)
			w.expectImage("p", pinned)
			w.send(agent.Delete, simple("p", "app:1"))
			if w.pass(collections); engine.holds(pinned) {
				w.Error("the image of a removed pod is held")
			}
		},
		"an edit that waits": func(w *world, engine *forgetful) {
			w.post(simple("p", "app:1"))
			w.post(simple("p", "app:2", readsWord))
			w.pass(collections)
			pinned := engine.rebuild(w, "app:2")
			if !engine.holds(pinned) {
				w.Error("its image is not held")
			}
		},
		"a rollback": func(w *world, engine *forgetful) {
			const guarded = "p, annotations: {podagent/rollback-after: 1h}"
			w.wait(w.post(simple(guarded, "app:1")))
			w.pass(time.Minute)
			w.post(simple(guarded, "app:2", `args: [exit, "1"]`))
			w.pass(30 * time.Minute)
			pinned := engine.rebuild(w, "app:1")
			w.pass(time.Hour)
			w.expectImage("p", pinned)
		},
		"a reset": func(w *world, engine *forgetful) {
			expectSpareHoldsGo(w, engine, func() error { return agent.Reset(w.Context(), engine, w.config.RootDir, func(string) {}) })
		},
		"a move": func(w *world, engine *forgetful) {
			expectSpareHoldsGo(w, engine, func() error {
				pods, err := engine.ListPods(w.Context(), "")
				w.must(err)
				return agent.ResetFormer(w.Context(), engine, w.config.RootDir, w.TempDir(), pods, func(string) {})
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			var engine forgetful
			scenario(t, func(w *world) { test(w, &engine) }, engine.install)
		})
	}
}

func TestALostPinIsReported(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("p", "app:1"))
		w.runtime.DeleteImage(w.running("p", "c").ImageID)
		rebuilt := w.runtime.AddImage("app:1")
		w.exit("p", "c", 1)
		w.pass(time.Minute)
		w.expectImage("p", rebuilt)
		w.expectEvent("ImagePinLost", `"app:1"`)
	})
}
