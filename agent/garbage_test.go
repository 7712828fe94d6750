package agent_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container/fake"
)

// collections is long enough for two.
const collections = 11 * time.Minute

func imageMarks(high, low int) func(*agent.Config) {
	return func(c *agent.Config) { c.ImageGCHigh, c.ImageGCLow = high, low }
}

// useImage has a pod pull an image, and removes that pod.
func (w *world) useImage(ref string) (id string) {
	id = w.runtime.PublishImage(ref)
	w.post(simple("passing", ref))
	w.running("passing", "c")
	w.send(agent.Delete, simple("passing", ref))
	w.pass(time.Minute)
	return id
}

func (w *world) fillImageDisk() { w.runtime.SetDiskSize(1) }

// expectImages checks the local images beside app:1 and app:2, each by its first tag or else its ID.
func (w *world) expectImages(want ...string) {
	w.Helper()
	images, err := w.runtime.ListImages(w.Context())
	w.must(err)
	var got []string
	for _, image := range images {
		got = append(got, append(image.Tags, image.ID)[0])
	}
	want = append(want, "app:1", "app:2")
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		w.Fatalf("the images are %v; want %v", got, want)
	}
}

func TestImagesGoLeastRecentlyUsedFirstBetweenTheMarks(t *testing.T) {
	scenario(t, func(w *world) {
		w.runtime.SetDiskSize(10)
		for _, ref := range []string{"a:1", "b:1", "c:1", "d:1", "e:1"} {
			w.useImage(ref)
		}
		w.post(simple("again", "a:1"))
		w.send(agent.Delete, simple("again", "a:1"))
		w.pass(2 * time.Hour)
		w.expectImages("a:1", "b:1", "c:1", "d:1", "e:1")

		w.restart(func() { w.runtime.AddImage("loaded:1") })
		w.pass(collections)
		w.expectImages("a:1", "d:1", "e:1", "loaded:1")
		w.expectEvent("ImageRemoved", "image b:1")
	}, imageMarks(80, 60))
}

func TestOnlyImagesThatTheAgentPulledAreRemoved(t *testing.T) {
	scenario(t, func(w *world) {
		w.useImage("ours:1")
		w.runtime.TagImage(w.useImage("tagged:1"), "theirs:1")

		w.runtime.TagImage(w.runtime.PublishImage("before"), "before")
		w.post(simple("p", "before"))
		w.send(agent.Delete, simple("p", "before"))

		reloaded := w.useImage("reloaded:1")
		w.must(w.runtime.RemoveImage(w.Context(), reloaded))
		w.pass(collections)
		w.runtime.TagImage(reloaded, "reloaded:1")

		w.fillImageDisk()
		w.pass(collections)
		w.expectImages("tagged:1", "before:latest", "reloaded:1")
		w.expectEvent("FreeDiskSpaceFailed", "cannot be brought down to 80%")
	}, imageMarks(85, 80))
}

func TestTheRecordOfPulledImages(t *testing.T) {
	for content, kept := range map[string][]string{
		`{"version":1,"data":{"ID":{"names":["a:1"],"used":"2090-01-01T00:00:00Z"}}}`: nil,
		`{"version":1,"data":{"ID":`: {"a:1"},
		"":                           {"a:1"},
	} {
		scenario(t, func(w *world) {
			id, path := w.useImage("a:1"), filepath.Join(w.config.RootDir, "images.json")
			w.restart(w.fillImageDisk, func() {
				if w.must(os.Remove(path)); content != "" {
					w.must(os.WriteFile(path, []byte(strings.Replace(content, "ID", id, 1)), 0o600))
				}
			})
			w.pass(collections)
			w.expectImages(kept...)
		}, imageMarks(85, 80))
	}
}

func TestAnIdleAgentDoesNotRewriteTheRecordOfPulledImages(t *testing.T) {
	scenario(t, func(w *world) {
		record := func() string {
			w.pass(2 * time.Hour)
			content, err := os.ReadFile(filepath.Join(w.config.RootDir, "images.json"))
			w.must(err)
			return string(content)
		}
		w.useImage("unused:1")
		w.runtime.PublishImage("a:1")
		w.post(simple("p", "a:1"))
		w.running("p", "c")
		before := record()
		if after := record(); after != before {
			w.Errorf("the record went from %s to %s", before, after)
		}
		if w.send(agent.Delete, simple("p", "a:1")); record() == before {
			w.Error("the last use of an image was not stored")
		}
	}, imageMarks(85, 80))
}

func TestAHighMarkOf100RemovesNoImage(t *testing.T) {
	scenario(t, func(w *world) {
		w.fillImageDisk()
		w.useImage("a:1")
		w.pass(collections)
		w.expectImages("a:1")
	}, imageMarks(100, 80))
}

func TestNeededImagesStay(t *testing.T) {
	for name, declare := range map[string]func(w *world){
		"no replicas": func(w *world) { w.post(web("image: kept:1", "replicas: 0")) },
		"a CronJob between runs": func(w *world) {
			w.post(object("batch/v1", "CronJob", "yearly", `schedule: "0 0 1 6 *"`,
				"jobTemplate: {spec: {"+template("job", "restartPolicy: Never, ", "image: kept:1")+"}}"))
		},
		"an edit that waits": func(w *world) {
			w.post(simple("p", "app:1"))
			w.post(simple("p", "kept:1", readsWord))
		},
		"a rollback": func(w *world) {
			const guarded = "p, annotations: {podagent/rollback-after: 10h}"
			w.wait(w.post(simple(guarded, "kept:1")))
			w.pass(time.Minute)
			w.post(simple(guarded, "app:1", `args: [exit, "1"]`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.useImage("kept:1")
				w.useImage("unused:1")
				declare(w)
				w.pass(collections)
				w.restart(w.fillImageDisk)
				w.pass(collections)
				w.expectImages("kept:1")
			}, imageMarks(85, 80))
		})
	}
}

func TestAPinnedImageStaysAfterItsTagHasMoved(t *testing.T) {
	scenario(t, func(w *world) {
		pinned := w.runtime.PublishImage("moving")
		w.post(pod("p", "initContainers: [{name: slow, image: app:1}], containers: [{name: c, image: moving}]"))
		w.useImage("moving")
		w.useImage("moving")
		w.fillImageDisk()
		w.pass(collections)
		w.expectImages(pinned, "moving:latest")
	}, imageMarks(85, 80))
}

func TestNoImageGoesBeforeEverySourceIsRead(t *testing.T) {
	scenario(t, func(w *world) {
		w.useImage("a:1")
		w.useImage("b:1")
		w.restart(w.fillImageDisk, func() { w.dir.silent = true })
		w.pass(collections)
		w.dir.silent, w.dir.err = false, errors.New("not mounted")
		w.rescan()
		w.pass(collections)
		w.expectImages("a:1", "b:1")
		w.expectEvent("ImageGCFailed", "/etc/pods has not been read")

		w.dir.err = nil
		w.writeFile("web.yaml", web("image: a:1", "replicas: 0"))
		w.pass(collections)
		w.expectImages("a:1")
	}, imageMarks(85, 80))
}

func TestAPodDeclaredDuringARemovalWaitsForItAndPulls(t *testing.T) {
	scenario(t, func(w *world) {
		w.useImage("a:1")
		w.useImage("b:1")
		proceed := make(chan struct{})
		w.runtime.Intercept(func(ctx context.Context, call fake.Call) error {
			if call.Method == "RemoveImage" {
				select {
				case <-proceed:
				case <-ctx.Done():
				}
			}
			return nil
		})
		w.fillImageDisk()
		w.pass(collections)
		w.catchUp()
		w.post(simple("p", "a:1") + web("image: b:1", "replicas: 0"))
		w.expect("", "")
		close(proceed)
		w.pass(0)
		w.expect("p/c", "")
		w.pass(collections)
		w.expectImages("a:1", "b:1")
	}, imageMarks(85, 80))
}

func TestAPodThatIsEditedAndCrashesForEverStaysSmall(t *testing.T) {
	scenario(t, func(w *world) {
		size := func(from int) (files, instances int) {
			for i := from; i < from+10; i++ {
				w.post(word(fmt.Sprint("w", i)) + simple("p", "app:1", readsWord, hostPort(8000+i/2)))
				w.exit("p", "c", 1)
				w.pass(time.Minute)
			}
			w.must(filepath.WalkDir(w.config.RootDir, func(_ string, _ fs.DirEntry, err error) error { files++; return err }))
			held := w.listing()[0]
			return files, len(held.Containers) + len(held.Sandboxes)
		}
		files, instances := size(0)
		if laterFiles, laterInstances := size(10); laterFiles > files || laterInstances > instances {
			w.Errorf("%d files and %d containers and sandboxes grew to %d and %d", files, instances, laterFiles, laterInstances)
		}
	})
}
