package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
)

func TestBrokenSourceKeepsTheLastGoodVersion(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"unparsable":   func(w *world) { w.dir.files["web.yaml"] = "kind: [" },
		"empty":        func(w *world) { w.dir.files["web.yaml"] = "" },
		"all comments": func(w *world) { w.dir.files["web.yaml"] = "# later\n" },
		"one bad document": func(w *world) {
			w.dir.files["web.yaml"] = simple("web", "app:2") + pod("bad", "containers: []")
		},
		"too many pods": func(w *world) {
			w.dir.files["web.yaml"] = simple("a", "app:1") + simple("b", "app:1") + simple("c", "app:1")
		},
		"missing directory": func(w *world) { w.dir.files, w.dir.err = nil, errors.New("no such directory") },
		"flag left out":     func(w *world) { w.config.Sources = nil },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.writeFile("web.yaml", simple("web", "app:1"))
				spoil(w)
				w.rescan()
				w.pass(time.Minute)
				w.restart()
				w.pass(time.Minute)
				w.expect("web/c", "")
				w.expectManifest("web.yaml", agent.ManifestStale, "web.yaml")
				w.expectEvent("ManifestError", "web.yaml")
				w.exit("web", "c", 1)
				w.expect("web/c", "")
			}, func(c *agent.Config) { c.MaxPods = 2 })
		})
	}
}

func TestRemovalWaitsInCaseItIsUndone(t *testing.T) {
	scenario(t, func(w *world) {
		both := simple("a", "app:1") + simple("b", "app:1")
		w.writeFile("pods.yaml", both)
		w.deleteFile("pods.yaml")
		w.pass(1999 * time.Millisecond)
		w.writeFile("pods.yaml", both)
		w.pass(time.Minute)
		w.expect("a/c b/c", "")

		w.writeFile("pods.yaml", simple("a", "app:1"))
		w.pass(1999 * time.Millisecond)
		w.expect("", "")
		w.pass(time.Millisecond)
		w.expect("", "b/c")

		w.restart(func() { w.dir.files, w.dir.silent = nil, true })
		w.pass(time.Hour)
		w.expect("", "")
		w.dir.silent = false
		w.rescan()
		w.pass(2 * time.Second)
		w.expect("", "a/c")
		if dirs, _ := os.ReadDir(filepath.Join(w.config.RootDir, "pods")); len(w.listing())+len(w.Pods())+len(dirs) != 0 {
			w.Errorf("left behind: %v, %v, %v", w.listing(), w.Pods(), dirs)
		}
	})
}

func TestHolderKeepsItsPodUntilItLetsGo(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("z.yaml", simple("web", "app:1"))
		uid := w.pod("web").UID
		w.writeFile("a.yaml", simple("web", "app:2"))
		w.restart()
		w.expect("web/c", "")
		w.expectManifest("a.yaml", agent.ManifestConflict, "z.yaml")
		for _, mode := range []agent.PostMode{agent.Merge, agent.Delete, agent.ReplaceWithList} {
			if _, err := w.try(mode, simple("other", "app:1")+simple("web", "app:2")); !errors.Is(err, agent.ErrConflict) || !strings.Contains(err.Error(), "/etc/pods/z.yaml") {
				w.Errorf("mode %d: %v", mode, err)
			}
		}

		w.deleteFile("z.yaml")
		w.pass(2 * time.Second)
		w.expect("web/c", "web/c")

		w.dir.files = map[string]string{"renamed.yaml": simple("web", "app:2")}
		w.rescan()
		w.pass(time.Minute)
		w.expect("", "")
		w.expectManifest("renamed.yaml", agent.ManifestApplied, "")
		if w.pod("web").UID != uid {
			w.Error("the pod lost its UID")
		}
	})
}

func TestFileTakesOverFromADeletedPost(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		w.writeFile("web.yaml", simple("web", "app:1"))
		outcome := w.send(agent.Delete, simple("web", "app:1"))
		w.pass(time.Minute)
		w.expect("web/c", "")
		if len(outcome.Removed) != 0 || !strings.Contains(fmt.Sprint(outcome.Warnings), "web.yaml declares it too") {
			w.Errorf("outcome: %+v", outcome)
		}
		if _, found := w.FindPod("elsewhere", "web.default.file"); !found {
			w.Error("not found by its full name")
		}
	})
}

func TestPosts(t *testing.T) {
	scenario(t, func(w *world) {
		check := func(outcome agent.Outcome, want string) {
			w.Helper()
			got := fmt.Sprint(outcome.Created, outcome.Updated, outcome.Unchanged, outcome.Removed, outcome.Missing)
			if got = strings.ReplaceAll(got, "default/", ""); got != want {
				w.Fatalf("created, updated, unchanged, removed, missing = %s; want %s", got, want)
			}
		}
		const bare = "{containers: [{name: c, image: app:1}]}"
		check(w.post(simple("kept", "app:1")), "[kept] [] [] [] []")
		check(w.send(agent.ReplaceWithList, "["+bare+", "+bare+"]"), "[1 2] [] [] [] []")
		w.restart()
		check(w.send(agent.ReplaceWithOne, bare), "[] [] [1] [2] []")
		check(w.send(agent.ReplaceWithList, "[]"), "[] [] [] [1] []")
		w.expect("1/c 2/c kept/c", "1/c 2/c")

		dry, err := w.Post(w.Context(), agent.Post{Body: []byte(simple("kept", "app:2") + simple("new", "app:1")), DryRun: true})
		w.must(err)
		check(dry, "[new] [kept] [] [] []")
		for mode, body := range map[agent.PostMode]string{
			agent.Merge:           simple("a", "app:1") + simple("b", "app:1") + simple("c", "app:1"),
			agent.ReplaceWithOne:  simple("a", "app:1") + simple("b", "app:1"),
			agent.ReplaceWithList: "",
			agent.Delete:          simple("kept", "app:1") + "---\nkind: [",
		} {
			if _, err := w.try(mode, body); !errors.As(err, new(*agent.InvalidError)) {
				w.Errorf("mode %d: %v", mode, err)
			}
		}
		w.restart()
		w.expect("", "")
		check(w.send(agent.Delete, simple("kept", "app:1")+simple("never", "app:1")), "[] [] [] [kept] [never]")
		if _, err := w.DeletePod(w.Context(), "default", "kept"); !errors.Is(err, agent.ErrNotFound) {
			w.Errorf("second deletion: %v", err)
		}
	}, func(c *agent.Config) { c.MaxPods = 3 })
}

// preventAppending makes the agent write its catalog anew, as on a full disk, by changing the file's length.
func (w *world) preventAppending() {
	path := filepath.Join(w.config.RootDir, "catalog.json")
	w.must(os.WriteFile(path, []byte(fixtureText(w.T, path)+" "), 0o600))
}

func TestPostThatCannotBeStoredChangesNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		fill := func() {
			w.preventAppending()
			w.must(os.Symlink("/dev/full", filepath.Join(w.config.RootDir, "catalog.json.new")))
		}
		fill()
		if _, err := w.try(agent.Merge, simple("web", "app:2")+simple("new", "app:1")); !errors.Is(err, agent.ErrNoSpace) {
			w.Errorf("post: %v", err)
		}
		w.restart()
		w.expect("web/c", "")

		// Files keep working, and the store catches up.
		fill()
		w.writeFile("file.yaml", simple("file", "app:1"))
		w.expect("file/c", "")
		w.expectEvent("StateUnsaved", "no space")
		w.pass(5 * time.Second)
		if stored, err := os.ReadFile(filepath.Join(w.config.RootDir, "catalog.json")); !strings.Contains(string(stored), "file.yaml") {
			w.Errorf("store: %s, %v", stored, err)
		}
	})
}

func TestDamagedStoreIsRebuiltFromThePods(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("posted", "app:1"))
		w.restart(func() { w.must(os.WriteFile(filepath.Join(w.config.RootDir, "catalog.json"), []byte(`{"vers`), 0o600)) })
		w.expectEvent("StateUnreadable", "catalog.json.damaged")
		w.post(simple("other", "app:1"))
		w.pass(time.Minute)
		w.exit("posted", "c", 1)
		w.expect("other/c posted/c posted/c", "")
	})
}

func TestLostRootDirectoryStopsNothing(t *testing.T) {
	for name, runtimeLate := range map[string]bool{"runtime up": false, "runtime late": true} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.post(simple("reposted", "app:1") + simple("deleted", "app:1"))
				w.writeFile("kept.yaml", simple("kept", "app:1"))
				w.writeFile("broken.yaml", simple("broken", "app:1"))
				w.exit("kept", "c", 1)
				w.expect("broken/c deleted/c kept/c kept/c reposted/c", "")
				uid := w.pod("kept").UID

				w.restart(func() {
					w.config.RootDir, w.dir.files["broken.yaml"] = w.TempDir(), "kind: ["
					if runtimeLate {
						w.runtime.Intercept(func(context.Context, fake.Call) error { return container.ErrUnavailable })
					}
				})
				w.runtime.Intercept(nil)
				w.post(simple("reposted", "app:1"))
				w.pass(time.Minute)
				w.restart()
				w.pass(time.Minute)
				w.expect("", "")
				w.expectStatus("deleted", corev1.PodRunning, "NotDeclared", "declare it again")
				w.expectStatus("reposted", corev1.PodRunning, "", "")
				if kept := w.pod("kept"); kept.UID != uid || kept.Status.ContainerStatuses[0].RestartCount != 1 {
					w.Errorf("not adopted: %+v", kept)
				}

				_, err := w.DeletePod(w.Context(), "default", "deleted")
				w.must(err)
				w.deleteFile("broken.yaml")
				w.pass(2 * time.Second)
				w.expect("", "broken/c deleted/c")
			})
		})
	}
}

func TestCreateThatEndsAfterItsPodIsRemoved(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1"))
		_, err := w.runtime.CreateContainer(w.Context(), w.running("web", container.SandboxName).ID, container.Config{
			Pod: container.PodIdentity{UID: "late", Namespace: "default", Name: "gone", Source: "api"}, Meta: container.Meta{Name: "c"}, ImageID: "app:1",
		})
		w.must(err)
		w.pass(agent.DefaultSyncFrequency)
		if len(w.listing()) != 1 || len(w.Pods()) != 1 {
			w.Errorf("left behind: %+v", w.listing())
		}
	})
}

func TestPodsFollowARenameThatIsBroken(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("junk.yaml", "kind: [")
		w.writeFile("web.yaml", simple("web", "app:1")+simple("dropped", "app:1"))
		w.pass(time.Minute)
		w.writeFile("site.yaml", simple("web", "app:1")+"]")
		w.deleteFile("web.yaml")
		w.pass(time.Minute)
		w.expect("dropped/c web/c", "dropped/c")
		w.expectManifest("site.yaml", agent.ManifestStale, "site.yaml")
		if got := fmt.Sprint(w.pod("web").Status.Conditions); !strings.Contains(got, "ManifestUnusable") {
			w.Errorf("the pod does not show it: %s", got)
		}
		w.deleteFile("site.yaml")
		w.pass(2 * time.Second)
		w.expect("", "web/c")
	})
}

func TestRenamedPodsCountTowardsTheLimit(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("a.yaml", simple("a", "app:1"))
		w.dir.files = map[string]string{"b.yaml": simple("a", "app:1"), "c.yaml": simple("c", "app:1")}
		w.rescan()
		w.pass(time.Minute)
		w.expect("a/c", "")
		w.expectManifest("c.yaml", agent.ManifestFailed, "-max_pods")
	}, func(c *agent.Config) { c.MaxPods = 1 })
}

func TestEditThatCouldNotBeStoredIsNotUndoneByARestart(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("web.yaml", simple("web", "app:1"))
		w.preventAppending()
		for _, blocked := range []string{"catalog.json.new", "pods/" + string(w.pod("web").UID) + "/pod.json.new"} {
			w.must(os.MkdirAll(filepath.Join(w.config.RootDir, blocked, "full"), 0o700))
		}
		w.writeFile("web.yaml", simple("web", "app:2"))
		w.expect("web/c web/c", "web/c")
		w.restart(func() { w.dir.silent = true })
		w.pass(time.Second)
		w.dir.silent = false
		w.rescan()
		w.expect("", "")
	})
}
